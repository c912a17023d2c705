// SPDX-License-Identifier: MIT
#include "consumer/format/flat/encoder.h"

#include <bsd/stdlib.h>
#include <pthread.h>
#include <stdatomic.h>
#include <sys/param.h>
#ifdef HAVE_ZSTD
#include <zstd.h>
#endif

#include "consumer/base/array.h"
#include "consumer/format/flat/columns.h"

#define LEVEL 2 /* 3 makes files a twentieth smaller, for a tenth more instructions */

/* What one thread needs in order to compress. */
struct workspace {
	struct workspace *next;
	struct ZSTD_CCtx_s *zstd;
	struct columns_scratch scratch;
	u8 columns[COLUMNS_ROOM(FLAT_BLOCK_MAX)];
};

struct flat_encoder {
	u64 part;
	_Atomic u64 serial;
	bool compress;
	struct schema *_Atomic schema; /* the first one: later classes merely compress less */
	pthread_mutex_t lock;
	struct workspace *spare;
};

#ifdef HAVE_ZSTD
int flat_check_compression(struct error *error)
{
	return 0;
}

/* Returns 0 if it does not fit. */
static size_t squeeze(struct workspace *space, u8 *to, size_t room, const u8 *data, size_t size)
{
	space->zstd = space->zstd ?: ZSTD_createCCtx();
	if (!space->zstd)
		return 0;
	size = ZSTD_compressCCtx(space->zstd, to, room, data, size, LEVEL);
	return ZSTD_isError(size) ? 0 : size;
}
#else
int flat_check_compression(struct error *error)
{
	error_set(error, -ENOTSUP, "this Rubato was built without zstd");
	return error_remedy(error, "leave out --compress, or build it with -Dzstd=enabled");
}

static size_t squeeze(struct workspace *space, u8 *to, size_t room, const u8 *data, size_t size)
{
	return 0;
}
#endif

struct flat_encoder *flat_encoder_new(u64 part, u64 serial, bool compress)
{
	struct flat_encoder *encoder = calloc(1, sizeof(*encoder));

	if (!encoder)
		return NULL;
	while (!part)
		arc4random_buf(&part, sizeof(part));
	encoder->part = part;
	encoder->serial = serial;
	encoder->compress = compress;
	pthread_mutex_init(&encoder->lock, NULL);
	return encoder;
}

void flat_encoder_free(struct flat_encoder *encoder)
{
	if (!encoder)
		return;
	for (struct workspace *space = encoder->spare, *next; space; space = next) {
		next = space->next;
#ifdef HAVE_ZSTD
		ZSTD_freeCCtx(space->zstd);
#endif
		free(space);
	}
	schema_free(encoder->schema);
	free(encoder);
}

u64 flat_encoder_part(const struct flat_encoder *encoder)
{
	return encoder->part;
}

void flat_unit_release(struct flat_unit *unit)
{
	free(unit->blocks);
	free(unit->bytes);
	free(unit->compressed);
}

static struct workspace *take_workspace(struct flat_encoder *encoder)
{
	struct workspace *space;

	pthread_mutex_lock(&encoder->lock);
	space = encoder->spare;
	if (space)
		encoder->spare = space->next;
	pthread_mutex_unlock(&encoder->lock);
	return space ?: calloc(1, sizeof(*space));
}

static void return_workspace(struct flat_encoder *encoder, struct workspace *space)
{
	pthread_mutex_lock(&encoder->lock);
	space->next = encoder->spare;
	encoder->spare = space;
	pthread_mutex_unlock(&encoder->lock);
}

/*
 * With a schema, the block is shortened to whole records. Returns false if what follows does not
 * start with one. A block that would not shrink stays plain.
 */
static bool compress(struct workspace *space, const struct schema *schema, struct flat_block *block,
		     u8 *to)
{
	struct flat_header *header = &block->header;
	size_t lead = flat_lead_size(header), size = header->length - lead, taken = 0;
	const u8 *data = (const u8 *)block->body + lead;

	if (!size)
		return true;
	if (schema)
		taken = columns_split(schema, data, size, &space->scratch, space->columns, &size);
	if (taken) {
		header->size = header->length = lead + taken;
		size = squeeze(space, to + lead, taken - 1, space->columns, size);
	} else {
		size = squeeze(space, to + lead, header->length - lead - 1, data,
			       header->length - lead);
	}
	if (size) {
		header->codec = taken ? FLAT_ZSTD_COLUMNS : FLAT_ZSTD;
		header->size = lead + size;
		block->body = memcpy(to, block->body, lead);
	}
	return taken;
}

static int add_block(struct flat_unit *unit, struct flat_block block)
{
	if (array_grow(&unit->blocks, unit->count, sizeof(block)))
		return -ENOMEM;
	unit->blocks[unit->count++] = block;
	return 0;
}

static int encode(struct flat_encoder *encoder, struct flat_header header, const u8 *data,
		  struct flat_unit *unit)
{
	const struct schema *schema = header.kind == FLAT_PACKET ? encoder->schema : NULL;
	struct workspace *space = NULL;
	size_t used = 0;
	int ret = 0;

	header.part = encoder->part;
	if (encoder->compress && header.total > FLAT_LEAD) {
		unit->compressed = malloc(header.total);
		space = unit->compressed ? take_workspace(encoder) : NULL;
		if (!space)
			return -ENOMEM;
	}
	while (!ret && header.start < header.total) {
		struct flat_block block = { header, data + header.start };

		block.header.length = MIN(header.total - header.start, FLAT_BLOCK_MAX);
		block.header.size = block.header.length;
		if (space && !compress(space, schema, &block, unit->compressed + used))
			schema = NULL;
		flat_block_seal(&block);
		ret = add_block(unit, block);
		header.start += block.header.length;
		used += block.header.size;
	}
	if (space)
		return_workspace(encoder, space);
	return ret;
}

static void learn_schema(struct flat_encoder *encoder, const char *text, size_t size)
{
	struct schema *schema, *none = NULL;
	char why[SCHEMA_ERROR_SIZE];

	if (encoder->compress && !encoder->schema && !schema_from_json(text, size, &schema, why) &&
	    !atomic_compare_exchange_strong(&encoder->schema, &none, schema))
		schema_free(schema);
}

int flat_encode_file(struct flat_encoder *encoder, const char *name, const void *data, size_t size,
		     struct flat_unit *unit)
{
	size_t name_size = strlen(name) + 1;
	struct flat_header header = { .kind = FLAT_FILE, .total = name_size + size };
	int ret;

	if (name_size > FLAT_LEAD || size > FLAT_UNIT_MAX - FLAT_LEAD)
		return name_size > FLAT_LEAD ? -ENAMETOOLONG : -EFBIG;
	unit->bytes = malloc(header.total);
	if (!unit->bytes)
		return -ENOMEM;
	memcpy(mempcpy(unit->bytes, name, name_size), data ?: "", size);
	header.offset = encoder->serial++;
	ret = encode(encoder, header, unit->bytes, unit);
	if (strcmp(name, SCHEMA_JSON_PATH) != 0)
		return ret;

	/* Nothing can be read without the schema, so it is stored twice. */
	for (size_t i = 0, count = unit->count; !ret && i < count; i++)
		ret = add_block(unit, unit->blocks[i]);
	learn_schema(encoder, data, size);
	return ret;
}

int flat_encode_packet(struct flat_encoder *encoder, u64 offset,
		       const struct rubato_packet_header *packet, struct flat_unit *unit)
{
	struct flat_header header = {
		.kind = FLAT_PACKET,
		.channel = packet->channel,
		.cpu = packet->cpu,
		.offset = offset,
		.total = rubato_packet_size(packet),
	};

	if (header.total > sizeof(*packet))
		return encode(encoder, header, (const u8 *)packet, unit);
	unit->bytes = malloc(header.total);
	if (!unit->bytes)
		return -ENOMEM;
	return encode(encoder, header, memcpy(unit->bytes, packet, header.total), unit);
}
