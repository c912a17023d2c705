// SPDX-License-Identifier: MIT
#include "consumer/format/log/pieces.h"

#include <stdint.h>
#include <sys/param.h>

#include "common/log/format.h"
#include "consumer/base/cleanup.h"

#define PREFIX "rubato/spans-"
/* Damage costs a block, and a reader holds one for each thread. */
#define BLOCK_SIZE (64U << 10)
/* A site, a time and a mark, without its name. */
#define RECORDS_MAX 64
#define FIELD(name) offsetof(struct rubato_log_header, name)

void piece_name_format(const struct piece_name *name, char path[PIECE_PATH_SIZE])
{
	snprintf(path, PIECE_PATH_SIZE, PREFIX "%llx-%llx-%llx", name->id, name->first, name->end);
}

bool piece_name_parse(const char *path, struct piece_name *name)
{
	u64 *numbers[] = { &name->id, &name->first, &name->end };
	char *at = (char *)path + strlen(PREFIX) - 1, exact[PIECE_PATH_SIZE];

	if (strncmp(path, PREFIX, strlen(PREFIX)) != 0)
		return false;
	for (size_t i = 0; i < ARRAY_SIZE(numbers); i++)
		*numbers[i] = *at ? strtoull(at + 1, &at, 16) : 0;
	piece_name_format(name, exact);
	return !strcmp(path, exact) && name->first < name->end && name->end <= INT64_MAX;
}

u64 piece_latest_ns(const void *data, size_t size)
{
	u64 time = 0;

	if (size >= RUBATO_LOG_STREAM_HEADER)
		memcpy(&time, (const u8 *)data + FIELD(start_ns), sizeof(time));
	return time;
}

/* The trace's schema says all that the other fields would. */
void piece_maker_init(struct piece_maker *maker, const struct schema_description *trace)
{
	const u32 buffer_size = BLOCK_SIZE;
	const u16 version = RUBATO_LOG_VERSION;
	u8 *header = maker->header;

	*maker = (struct piece_maker){ .name.id = piece_id(trace), .bytes.fd = -1 };
	memcpy(header, RUBATO_LOG_MAGIC, FIELD(version));
	memcpy(header + FIELD(version), &version, sizeof(version));
	header[FIELD(long_size)] = sizeof(u64);
	header[FIELD(flags)] = RUBATO_LOG_STREAM;
	memcpy(header + FIELD(buffer_size), &buffer_size, sizeof(buffer_size));
	memcpy(header + FIELD(id), &maker->name.id, sizeof(u64));
}

void piece_maker_release(struct piece_maker *maker)
{
	outbuf_release(&maker->bytes);
}

static size_t block_size(const struct piece_maker *maker)
{
	return maker->bytes.length - maker->block_at - sizeof(maker->block);
}

static void seal_block(struct piece_maker *maker)
{
	struct rubato_log_block *block = &maker->block;
	size_t size;
	char *start;

	if (!maker->block_at || maker->bytes.failure)
		return;
	size = block_size(maker);
	outbuf_append(&maker->bytes, &(u64){ 0 }, rubato_log_padded(size) - size);
	if (maker->bytes.failure)
		return;
	start = maker->bytes.data + maker->block_at;
	block->fill += size;
	block->checksum = rubato_log_block_checksum(block, start + sizeof(*block), NULL);
	memcpy(start, block, sizeof(*block));
	maker->block_at = 0;
}

static void begin_block(struct piece_maker *maker, const struct piece_thread *thread, u64 time)
{
	seal_block(maker);
	if (!maker->bytes.length)
		outbuf_append(&maker->bytes, maker->header, sizeof(maker->header));
	/* Readers order the blocks that begin at one time by their sequence. */
	maker->block = (struct rubato_log_block){ .magic = RUBATO_LOG_SEALED,
						  .slot = RUBATO_LOG_NO_SLOT,
						  .id = maker->name.id,
						  .sequence = maker->name.end,
						  .begin_ns = time,
						  .pid = thread->pid,
						  .tid = thread->tid };
	memcpy(maker->block.comm, thread->comm, sizeof(thread->comm));
	maker->block_at = maker->bytes.length;
	maker->base_ns = time;
	maker->defined = 0;
	outbuf_append(&maker->bytes, &maker->block, sizeof(maker->block));
}

static bool continues_block(const struct piece_maker *maker, const struct piece_thread *thread,
			    u64 time)
{
	const struct rubato_log_block *block = &maker->block;

	return maker->block_at && block->tid == thread->tid && block->pid == thread->pid &&
	       time >= block->end_ns && block_size(maker) < BLOCK_SIZE &&
	       !memcmp(block->comm, thread->comm, sizeof(block->comm));
}

static char *put_word(char *to, u32 word)
{
	return put_bytes(to, &word, sizeof(word));
}

static char *put_site(char *to, u32 kind)
{
	const struct rubato_log_site_record site = { RUBATO_LOG_ID_FIRST_MESSAGE + kind, 0,
						     RUBATO_LOG_MARK_LINE + kind };

	to = put_bytes(put_word(to, RUBATO_LOG_ID_SITE), &site, sizeof(site));
	*to++ = '\0';
	return stpcpy(to, rubato_log_mark_format(kind)) + 1;
}

void piece_add(struct piece_maker *maker, const struct piece_thread *thread,
	       const struct log_mark *mark)
{
	char *to;

	if (unlikely(!continues_block(maker, thread, mark->time)))
		begin_block(maker, thread, mark->time);
	maker->name.end += mark->kind == RUBATO_LOG_LOST ? mark->value : 1;
	to = outbuf_reserve(&maker->bytes, RECORDS_MAX + mark->length);
	if (unlikely(!to))
		return;
	if (unlikely(!(maker->defined & 1U << mark->kind)))
		to = put_site(to, mark->kind);
	maker->defined |= 1U << mark->kind;
	if (mark->time - maker->base_ns >= RUBATO_LOG_STAMP_RANGE) {
		maker->base_ns = mark->time;
		to = put_bytes(put_word(to, RUBATO_LOG_ID_TIME), &mark->time, sizeof(mark->time));
	}
	to = put_word(to, (RUBATO_LOG_ID_FIRST_MESSAGE + mark->kind) |
				  (u32)(mark->time - maker->base_ns) << RUBATO_LOG_ID_BITS);
	if (rubato_log_mark_has_value(mark->kind))
		to = put_bytes(to, &mark->value, sizeof(mark->value));
	outbuf_commit(&maker->bytes,
		      (char *)rubato_format_put_string((u8 *)to, mark->name, mark->length));
	maker->block.fill += RUBATO_LOG_ONE_MESSAGE;
	maker->block.end_ns = mark->time;
	maker->latest_ns = MAX(maker->latest_ns, mark->time);
}

static void seal_header(char *header, u64 latest_ns)
{
	struct rubato_log_sum sum = { 0 };
	u64 checksum;

	memcpy(header + FIELD(start_ns), &latest_ns, sizeof(latest_ns));
	rubato_log_sum_add(&sum, header, FIELD(checksum));
	checksum = rubato_log_sum_end(&sum);
	memcpy(header + FIELD(checksum), &checksum, sizeof(checksum));
}

bool piece_finish(struct piece_maker *maker, struct piece *piece)
{
	if (maker->name.first == maker->name.end)
		return false;
	seal_block(maker);
	*piece = (struct piece){ maker->name };
	if (!maker->bytes.failure) {
		seal_header(maker->bytes.data, maker->latest_ns);
		piece->size = maker->bytes.length;
		/* It may be kept for long, and the buffer has room to spare. */
		piece->data = realloc(maker->bytes.data, piece->size) ?: maker->bytes.data;
		maker->bytes.data = NULL;
	}
	outbuf_release(&maker->bytes);
	maker->name.first = maker->name.end;
	maker->block_at = 0;
	return true;
}
