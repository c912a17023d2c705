// SPDX-License-Identifier: MIT
#include "consumer/format/flat/block.h"

#include <sys/param.h>
#ifdef HAVE_ZSTD
#include <zstd.h>
#endif

#include "consumer/base/crc.h"
#include "consumer/format/flat/columns.h"

static u32 header_sum(const struct flat_header *header)
{
	return crc32c(header, offsetof(struct flat_header, header_sum));
}

void flat_block_seal(struct flat_block *block)
{
	struct flat_header *header = &block->header;

	memcpy(header->magic, FLAT_MAGIC, sizeof(header->magic));
	header->version = FLAT_VERSION;
	header->body_sum = crc32c(block->body, header->size);
	header->header_sum = header_sum(header);
}

struct flat_block flat_block_make(enum flat_kind kind, u64 part, u64 offset, const void *body,
				  size_t size)
{
	struct flat_block block = { { .kind = kind, .part = part, .offset = offset }, body ?: "" };

	block.header.total = block.header.length = block.header.size = size;
	flat_block_seal(&block);
	return block;
}

int flat_header_check(const struct flat_header *header)
{
	if (memcmp(header->magic, FLAT_MAGIC, sizeof(header->magic)) != 0 ||
	    header->header_sum != header_sum(header))
		return -EBADMSG;
	if (header->version != FLAT_VERSION || header->codec >= FLAT_CODECS)
		return -EPROTONOSUPPORT;
	if (header->channel >= STREAM_CHANNELS || header->cpu >= SCHEMA_CPUS_MAX ||
	    header->total > FLAT_UNIT_MAX || header->length > MIN(header->total, FLAT_BLOCK_MAX) ||
	    header->start > header->total - header->length || (header->total && !header->length))
		return -EBADMSG;
	if (header->codec == FLAT_PLAIN)
		return header->size == header->length ? 0 : -EBADMSG;
	return header->size > flat_lead_size(header) && header->size < header->length ? 0 :
											-EBADMSG;
}

size_t flat_header_find(const u8 *data, size_t size)
{
	for (const u8 *at = data; (at = memchr(at, FLAT_MAGIC[0], data + size - at)); at++) {
		size_t left = data + size - at;

		if (left < sizeof(struct flat_header) ?
			    !memcmp(at, FLAT_MAGIC, MIN(left, FLAT_MAGIC_SIZE)) :
			    flat_header_check((const void *)at) != -EBADMSG)
			return at - data;
	}
	return size;
}

bool flat_body_is_sound(const struct flat_header *header, const void *body)
{
	return crc32c(body, header->size) == header->body_sum;
}

static int expand(enum flat_codec codec, const u8 *stored, size_t size, u8 *decoded, size_t length)
{
#ifdef HAVE_ZSTD
	CLEANUP(free) u8 *columns = NULL;

	if (codec == FLAT_ZSTD)
		return ZSTD_decompress(decoded, length, stored, size) == length ? 0 : -EBADMSG;
	columns = malloc(COLUMNS_ROOM(length));
	if (!columns)
		return -ENOMEM;
	size = ZSTD_decompress(columns, COLUMNS_ROOM(length), stored, size);
	return ZSTD_isError(size) ? -EBADMSG : columns_join(columns, size, decoded, length);
#else
	return -ENOTSUP;
#endif
}

int flat_block_decode(const struct flat_header *header, const u8 *body, u8 *decoded)
{
	u32 plain = header->codec == FLAT_PLAIN ? header->length : flat_lead_size(header);

	if (!flat_body_is_sound(header, body))
		return -EBADMSG;
	if (decoded != body)
		memcpy(decoded, body, plain);
	if (header->codec == FLAT_PLAIN)
		return 0;
	return expand(header->codec, body + plain, header->size - plain, decoded + plain,
		      header->length - plain);
}

/* A name must not lead out of a trace's folder, or onto one of its streams. */
static bool is_side_name(const char *name)
{
	size_t folder = strcspn(SCHEMA_JSON_PATH, "/") + 1;

	if (strncmp(name, SCHEMA_JSON_PATH, folder) != 0)
		return !strcmp(name, SCHEMA_METADATA_PATH);
	return name[folder] && name[folder] != '.' && !strchr(name + folder, '/');
}

bool flat_lead_is_sound(const struct flat_header *header, const u8 *lead)
{
	const struct rubato_packet_header *packet = (const void *)lead;

	if (header->kind == FLAT_FILE)
		return memchr(lead, '\0', flat_lead_size(header)) &&
		       is_side_name((const char *)lead);
	return flat_lead_size(header) == FLAT_LEAD && packet->magic == RUBATO_PACKET_MAGIC &&
	       packet->checksum == rubato_packet_checksum(packet) &&
	       packet->packet_bits == 8 * header->total && packet->channel == header->channel &&
	       packet->cpu == header->cpu;
}
