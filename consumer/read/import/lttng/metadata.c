// SPDX-License-Identifier: MIT
#include "consumer/read/import/lttng/metadata.h"

#include <byteswap.h>
#include <fcntl.h>
#include <sys/param.h>
#include <sys/stat.h>

#include "consumer/base/cleanup.h"
#include "consumer/base/read_at.h"

#define MAGIC 0x75d11d57
#define METADATA_SIZE_MAX (64 << 20)
#define WIDE_SIZE "size = 32;"
#define DECLARATION_END "\n};\n"

struct header {
	u32 magic;
	u8 uuid[16];
	u32 checksum;
	u32 content_bits;
	u32 packet_bits;
	u8 schemes_and_version[5];
} __packed;

static bool take_header(const char *data, size_t left, struct header *header)
{
	if (left < sizeof(*header))
		return false;
	memcpy(header, data, sizeof(*header));
	if (header->magic == bswap_32(MAGIC)) {
		header->content_bits = bswap_32(header->content_bits);
		header->packet_bits = bswap_32(header->packet_bits);
	} else if (header->magic != MAGIC) {
		return false;
	}
	return header->content_bits / 8 >= sizeof(*header) &&
	       header->content_bits <= header->packet_bits &&
	       (header->content_bits | header->packet_bits) % 8 == 0;
}

/* Moves the packets' text to the start, with a NUL after it. Returns whether all were whole. */
static bool unpack(char *data, size_t size)
{
	struct header header;
	size_t at = 0;
	char *end = data;

	while (at < size && take_header(data + at, size - at, &header)) {
		size_t length = MIN(header.content_bits / 8, size - at) - sizeof(header);

		end = (char *)memmove(end, data + at + sizeof(header), length) + length;
		at += header.packet_bits / 8;
	}
	*end = '\0';
	return at == size;
}

static void drop_last_part(char *text)
{
	for (char *found; (found = strstr(text, DECLARATION_END));)
		text = found + strlen(DECLARATION_END);
	*text = '\0';
}

/*
 * The library allocates all of a sequence before it reads any, so a damaged length would take all
 * memory. None needs more than 16 bits, so the upper half of each becomes a field of its own.
 */
static void put_line(FILE *out, const char *line, bool is_little_endian)
{
	bool is_length = strstr(line, "_length;") &&
			 (strstr(line, "} __") || strstr(line, "} _fds_"));
	const char *size = is_length ? strstr(line, WIDE_SIZE) : NULL;

	if (!size || !is_little_endian) {
		fprintf(out, "%s\n", line);
		return;
	}
	fprintf(out, "%.*ssize = 16;%s\n", (int)(size - line), line, size + strlen(WIDE_SIZE));
	fprintf(out, "integer { size = 16; align = 8; } __above_%ld_length;\n", ftell(out));
}

static int rewrite(char *rest, char **text)
{
	bool is_little_endian = strstr(rest, "byte_order = le;\n");
	char *tracer = strstr(rest, "tracer_name =");
	size_t size;
	FILE *out = open_memstream(text, &size);

	if (!out)
		return -ENOMEM;
	fputs("/* CTF 1.8 */\n", out);
	/* By this key the library would decode an old version's last packets as it opens them. */
	if (tracer)
		*tracer = 'T';
	while (rest)
		put_line(out, strsep(&rest, "\n"), is_little_endian);
	return fclose(out) ? -ENOMEM : 0;
}

int metadata_read(int folder, char **text, bool *is_whole)
{
	CLEANUP(close) int fd = openat(folder, "metadata", O_RDONLY | O_NONBLOCK | O_CLOEXEC);
	CLEANUP(free) char *data = NULL;
	struct stat status;
	size_t size;

	if (fd < 0 || fstat(fd, &status))
		return -errno;
	if (status.st_size > METADATA_SIZE_MAX)
		return -EFBIG;
	data = calloc(1, status.st_size + 1);
	if (!data)
		return -ENOMEM;
	size = read_at(fd, data, status.st_size, 0);
	*is_whole = *data == '/' || unpack(data, size);
	if (!*is_whole)
		drop_last_part(data);
	return rewrite(data, text);
}
