// SPDX-License-Identifier: MIT
#include <elf.h>
#include <errno.h>
#include <stdlib.h>
#include <sys/param.h>
#include <unistd.h>

#include "consumer/base/read_at.h"
#include "consumer/read/dump/format.h"

#define INFO_MAX 65536 /* a page, on any machine */
#define VIEW_MIN (256U << 10)

static bool starts_with(const char *bytes, const char *signature)
{
	return !memcmp(bytes, signature, strlen(signature));
}

bool dump_recognise(int fd)
{
	char start[16] = {};

	return read_at(fd, start, sizeof(start), 0) &&
	       (starts_with(start, ELFMAG) || starts_with(start, KDUMP_SIGNATURE) ||
		starts_with(start, IMAGE_FLAT_SIGNATURE));
}

int dump_unsupported(struct error *error)
{
	return dump_refuse(error, -EOPNOTSUPP, "the dump is from an unsupported machine",
			   "Rubato reads those of little-endian x86-64, arm64 and 32-bit ARM");
}

static int open_format(struct dump *dump, int fd, struct error *error)
{
	char start[8] = {};
	int ret = image_open(&dump->image, fd);

	if (ret == -ESPIPE)
		return dump_refuse(error, ret, "a dump cannot be read from a pipe",
				   "save it to a file first");
	if (ret == -EPROTONOSUPPORT)
		return dump_refuse(error, ret, "the dump is flattened in an unknown way",
				   "unpack it with makedumpfile -R");
	ret = ret ?: image_read_some(&dump->image, 0, start, sizeof(start));
	if (ret < 0)
		return ret;

	dump->truncated = dump->image.cut_short;
	if (starts_with(start, ELFMAG))
		return elf_open(dump, error);
	if (starts_with(start, KDUMP_SIGNATURE))
		return kdump_open(dump, error);
	if (dump->truncated)
		return -ENODATA;
	return dump_refuse(error, -ENOEXEC, "not a crash dump",
			   "give an ELF vmcore or a file from makedumpfile, not an archive of one");
}

static int explain(const struct dump *dump, int code, struct error *error)
{
	bool damaged = code == -EBADMSG || code == -EOVERFLOW;

	if (code == -ENODATA || (damaged && dump->truncated))
		return dump_refuse(error, code,
				   "the dump is truncated, and its headers are incomplete",
				   "copy it again, and check that the disk has room");
	if (damaged)
		return dump_refuse(error, code, "the dump's headers are damaged", "copy it again");
	return error_errno(error, code, "cannot read the dump");
}

int dump_open(int fd, struct dump **opened, struct error *error)
{
	CLEANUP(dump_close) struct dump *dump = calloc(1, sizeof(*dump));
	struct error own = {};
	int ret;

	if (!dump)
		return error_no_memory(error);
	ret = open_format(dump, fd, &own);
	if (ret && !own.code)
		return explain(dump, ret, error);
	if (ret && error)
		*error = own;
	if (!ret)
		*opened = TAKE(dump);
	return ret;
}

void dump_close(struct dump *dump)
{
	if (!dump)
		return;
	extents_free(&dump->spaces[DUMP_PHYSICAL]);
	extents_free(&dump->spaces[DUMP_VIRTUAL]);
	extents_free(&dump->cut_off);
	image_close(&dump->image);
	free(dump->info);
	free(dump);
}

const struct extents *dump_extents(const struct dump *dump, enum dump_space space)
{
	return &dump->spaces[space];
}

bool dump_is_truncated(const struct dump *dump)
{
	return dump->truncated;
}

int dump_load_info(struct dump *dump, u64 offset, u64 size)
{
	ssize_t got;

	size = MIN(size, INFO_MAX);
	dump->info = calloc(1, size + 1);
	if (!dump->info)
		return -ENOMEM;
	got = image_read_some(&dump->image, offset, dump->info, size);
	if (got < 0)
		return got;
	dump->info_size = got;
	for (char *at = dump->info; (at = strchr(at, '\n'));)
		*at++ = '\0';
	return 0;
}

const char *dump_info(const struct dump *dump, const char *key)
{
	size_t length = strlen(key);

	for (size_t at = 0; at < dump->info_size; at += strlen(dump->info + at) + 1) {
		const char *line = dump->info + at;

		if (!strncmp(line, key, length) && line[length] == '=')
			return line + length + 1;
	}
	return NULL;
}

bool dump_info_number(const struct dump *dump, const char *key, u64 *value)
{
	const char *text = dump_info(dump, key);

	if (text)
		*value = strtoull(text, NULL, strncmp(key, "SYMBOL", strlen("SYMBOL")) ? 0 : 16);
	return text;
}

int dump_reader_new(const struct dump *dump, struct dump_reader **created)
{
	struct dump_reader *reader = calloc(1, sizeof(*reader));
	int ret;

	if (!reader)
		return -ENOMEM;
	reader->dump = dump;
	ret = dump->page_size ? kdump_reader_new(dump, &reader->kdump) : 0;
	if (ret) {
		free(reader);
		return ret;
	}
	*created = reader;
	return 0;
}

void dump_reader_free(struct dump_reader *reader)
{
	if (!reader)
		return;
	image_unmap(&reader->window);
	kdump_reader_free(reader->kdump);
	free(reader);
}

static bool translate(const struct extents *extents, u64 *address, size_t *size)
{
	const struct extent *extent = extents_from(extents, *address);

	if (!extent || extent->start > *address)
		return false;
	*size = MIN(*size, extent->end - *address);
	*address = extent_translate(extent, *address);
	return true;
}

ssize_t dump_read_some(struct dump_reader *reader, enum dump_space space, u64 address, void *buffer,
		       size_t size)
{
	const struct dump *dump = reader->dump;

	if (space == DUMP_VIRTUAL && !translate(&dump->spaces[DUMP_VIRTUAL], &address, &size))
		return -ENXIO;
	if (!translate(&dump->spaces[DUMP_PHYSICAL], &address, &size))
		return translate(&dump->cut_off, &address, &size) ? -ENODATA : -ENXIO;
	if (reader->kdump)
		return kdump_read_some(reader->kdump, address, buffer, size);
	return image_read_some(&dump->image, address, buffer, size) ?: -ENODATA;
}

bool dump_has_views(const struct dump *dump)
{
	return dump->image.mappable && !dump->page_size;
}

size_t dump_view(struct dump_reader *reader, enum dump_space space, u64 address, size_t size,
		 const u8 **data)
{
	const struct dump *dump = reader->dump;

	if (!dump_has_views(dump) ||
	    (space == DUMP_VIRTUAL && !translate(&dump->spaces[DUMP_VIRTUAL], &address, &size)) ||
	    !translate(&dump->spaces[DUMP_PHYSICAL], &address, &size) || size < VIEW_MIN)
		return 0;
	*data = image_map(&dump->image, address, size, &reader->window);
	return *data ? size : 0;
}

static size_t until_next(const struct extents *extents, u64 address, size_t size)
{
	const struct extent *next = extents_from(extents, address);

	return next ? MIN(size, next->start - address) : size;
}

int dump_read(struct dump_reader *reader, u64 address, void *buffer, size_t size)
{
	const struct dump *dump = reader->dump;
	u8 *at = buffer;

	while (size) {
		ssize_t got = dump_read_some(reader, DUMP_PHYSICAL, address, at, size);

		if (got == -ENXIO) {
			got = until_next(&dump->spaces[DUMP_PHYSICAL], address,
					 until_next(&dump->cut_off, address, size));
			memset(at, 0, got);
		}
		if (got < 0)
			return got;
		address += got;
		at += got;
		size -= got;
	}
	return 0;
}
