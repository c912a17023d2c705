// SPDX-License-Identifier: MIT
/*
 * A writer that is killed leaves a torn block or a gap, and no harm: the same messages are still
 * in its buffer. So bytes that make no sense prove nothing. What does is the header's count of the
 * messages whose write ended. A stream has neither buffers nor that count, and there they do.
 */
#include <stdint.h>
#include <sys/param.h>
#include <sys/stat.h>

#include "consumer/base/cleanup.h"
#include "consumer/base/read_at.h"
#include "consumer/format/log/index.h"

#define SEARCH_WINDOW 4096
#define COPY_TRIES 100

static bool read_whole(const struct log_index *index, void *bytes, size_t size, u64 offset)
{
	return read_at(index->fd, bytes, size, offset) == size;
}

static bool is_stream(const struct log_index *index)
{
	return index->header.flags & RUBATO_LOG_STREAM;
}

static u64 header_size(const struct log_index *index)
{
	return is_stream(index) ? RUBATO_LOG_STREAM_HEADER : sizeof(index->header);
}

int log_index_open(struct log_index *index, int fd, struct error *error)
{
	struct rubato_log_header *header = &index->header;

	memset(index, 0, sizeof(*index));
	index->fd = fd;
	if (!read_whole(index, header, RUBATO_LOG_STREAM_HEADER, 0) ||
	    memcmp(header->magic, RUBATO_LOG_MAGIC, sizeof(header->magic)))
		return error_set(error, -EBADMSG, "the log's header is incomplete");
	if (header->version > RUBATO_LOG_VERSION) {
		error_set(error, -EPROTONOSUPPORT,
			  "the log has format %u, and this Rubato reads %u", header->version,
			  RUBATO_LOG_VERSION);
		return error_remedy(error, "read it with a newer Rubato");
	}
	if (header->checksum != rubato_log_header_checksum(header) ||
	    (header->long_size != 4 && header->long_size != 8) || header->buffer_size % 8 ||
	    header->buffer_size < sizeof(struct rubato_log_block) ||
	    header->buffer_size > RUBATO_LOG_BLOCK_MAX || header->ring_size % 8 ||
	    header->ring_size >> 62 || (header->ring_size && is_stream(index)))
		return error_set(error, -EBADMSG, "the log's header is damaged");
	return 0;
}

static void clear_entries(struct log_index *index)
{
	while (index->count)
		free(index->entries[--index->count].records);
}

void log_index_close(struct log_index *index)
{
	clear_entries(index);
	free(index->entries);
}

void log_index_note_damage(struct log_index *index, u64 offset, u64 size)
{
	if (!index->damaged_bytes || offset < index->first_damage)
		index->first_damage = offset;
	index->damaged_bytes += size;
}

u64 log_index_missing(const struct log_index *index)
{
	u64 found = index->sealed + index->overwritten;

	return index->header.written > found ? index->header.written - found : 0;
}

static int add_entry(struct log_index *index, const struct log_entry *entry)
{
	if (index->count == index->capacity) {
		size_t capacity = 2 * index->capacity + 64;
		struct log_entry *entries = reallocarray(index->entries, capacity, sizeof(*entry));

		if (!entries)
			return -ENOMEM;
		index->entries = entries;
		index->capacity = capacity;
	}
	index->entries[index->count++] = *entry;
	return 0;
}

static bool is_plausible(const struct log_index *index, const struct rubato_log_block *block)
{
	u32 size = block->fill;

	if (block->id != index->header.id || block->fill >> 32 > size / sizeof(u32))
		return false;
	if (block->magic == RUBATO_LOG_BUFFER)
		return !is_stream(index) && block->slot < RUBATO_LOG_SLOTS &&
		       size <= index->header.buffer_size - sizeof(*block);
	return block->magic == RUBATO_LOG_SEALED && size <= RUBATO_LOG_BLOCK_MAX &&
	       (block->slot < RUBATO_LOG_SLOTS || block->slot == RUBATO_LOG_NO_SLOT);
}

static bool matches_checkpoint(const struct rubato_log_block *block, const u8 *records)
{
	struct rubato_log_progress progress = { 0 };
	u32 size = rubato_log_checkpoint_size(block->checksum);

	if (!block->checksum)
		return true;
	return size <= (u32)block->fill &&
	       block->checksum == rubato_log_checkpoint(block, records, size, &progress);
}

/* -EAGAIN if its owner changed it meanwhile. A checkpoint that fails at the `last` try is damage. */
static int copy_buffer(struct log_index *index, u32 slot, u64 offset, bool last)
{
	u64 before, after, sequence_at = offset + offsetof(struct rubato_log_block, sequence);
	struct log_entry entry = { .offset = offset };
	CLEANUP(free) u8 *records = NULL;
	int error;

	if (!read_whole(index, &before, sizeof(before), sequence_at) ||
	    !read_whole(index, &entry.block, sizeof(entry.block), offset) ||
	    !is_plausible(index, &entry.block) || entry.block.magic != RUBATO_LOG_BUFFER ||
	    entry.block.slot != slot)
		return -EBADMSG;
	if (!entry.block.fill)
		return 0;
	records = malloc((u32)entry.block.fill);
	if (!records)
		return -ENOMEM;
	if (!read_whole(index, records, (u32)entry.block.fill, offset + sizeof(entry.block)) ||
	    !read_whole(index, &after, sizeof(after), sequence_at))
		return -EBADMSG;
	entry.unsound = !matches_checkpoint(&entry.block, records);
	if (before != after || (entry.unsound && !last))
		return -EAGAIN;
	entry.records = records;
	error = add_entry(index, &entry);
	if (!error)
		records = NULL;
	return error;
}

static int copy_buffers(struct log_index *index)
{
	for (u32 slot = 0; slot < RUBATO_LOG_SLOTS; slot++) {
		u64 offset = index->header.slots[slot].offset;
		int error = -EAGAIN;

		for (int tries = 1; offset && error == -EAGAIN && tries <= COPY_TRIES; tries++)
			error = copy_buffer(index, slot, offset, tries == COPY_TRIES);
		if (error == -EBADMSG)
			log_index_note_damage(index, MIN(offset, INT64_MAX),
					      index->header.buffer_size);
		else if (error == -ENOMEM)
			return error;
	}
	return 0;
}

/* The distance to the next place where a block could start, at most `room`. */
static u64 skip_gap(const struct log_index *index, u64 offset, u64 room)
{
	const size_t id_at = offsetof(struct rubato_log_block, id);
	/* A writer that was killed can leave any number of bytes in a stream. */
	const size_t step = is_stream(index) ? 1 : sizeof(u64);
	u8 bytes[SEARCH_WINDOW];
	size_t size = read_at(index->fd, bytes, sizeof(bytes), offset);
	size_t at = step;

	if (size < sizeof(struct rubato_log_block))
		return room;
	while (at + id_at + sizeof(u64) <= size &&
	       memcmp(bytes + at + id_at, &index->header.id, sizeof(u64)))
		at += step;
	return MIN(at, room);
}

/* Returns the size of the block here, or 0 if there is none. */
static u64 probe(const struct log_index *index, struct log_entry *entry, u64 room)
{
	struct rubato_log_block *block = &entry->block;
	u64 size;

	if (!read_whole(index, block, sizeof(*block), entry->offset) ||
	    !is_plausible(index, block) ||
	    block->position != (is_stream(index) ? 0 : index->position))
		return 0;
	size = block->magic == RUBATO_LOG_BUFFER ?
		       index->header.buffer_size :
		       sizeof(*block) + rubato_log_padded((u32)block->fill);
	return size <= room ? size : 0;
}

static int read_sealed(const struct log_index *index, const struct log_entry *entry, u8 **result)
{
	u32 size = rubato_log_padded((u32)entry->block.fill);
	CLEANUP(free) u8 *records = malloc(size + 1);

	if (!records)
		return -ENOMEM;
	if (!read_whole(index, records, size, entry->offset + sizeof(entry->block)) ||
	    entry->block.checksum != rubato_log_block_checksum(&entry->block, records, NULL))
		return -EBADMSG;
	if (result)
		*result = TAKE(records);
	return 0;
}

/* What follows the start of a stream's torn block is the next writer's, and must not be skipped. */
static bool is_torn(const struct log_index *index, const struct log_entry *entry, u64 size)
{
	u64 next_id = 0;

	if (!is_stream(index))
		return false;
	read_whole(index, &next_id, sizeof(next_id),
		   entry->offset + size + offsetof(struct rubato_log_block, id));
	return next_id != index->header.id && read_sealed(index, entry, NULL);
}

/* A writer lists its buffer before it puts anything there. */
static void check_listing(struct log_index *index, const struct log_entry *entry)
{
	u32 slot = entry->block.slot;
	u64 offset = index->header.slots[slot].offset;

	if (offset == entry->offset || !(entry->block.fill >> 32))
		return;
	read_whole(index, &offset, sizeof(offset),
		   offsetof(struct rubato_log_header, slots[slot].offset));
	if (offset == entry->offset)
		return;
	log_index_note_damage(index, entry->offset, (u32)entry->block.fill);
	index->unreadable += entry->block.fill >> 32;
}

/* Returns 1 if it stopped at a gap, to see whether the next scan finds it filled. */
static int find_sealed(struct log_index *index, u64 end, u64 file_size, bool more)
{
	u64 ring = index->header.ring_size;
	bool in_gap = false;

	while (index->position < end) {
		u64 place = ring ? index->position % ring : index->position;
		struct log_entry entry = { .offset = header_size(index) + place };
		u64 room = MIN(end - index->position, ring ? ring - place : ~0ULL);
		u64 size = probe(index, &entry,
				 MIN(room, file_size - MIN(entry.offset, file_size)));
		bool sealed = size && entry.block.magic == RUBATO_LOG_SEALED;

		if (more && !in_gap && (!size || (sealed && read_sealed(index, &entry, NULL)))) {
			/* A stream is written in order, so only its end can be incomplete. */
			if (is_stream(index) ? !size && room < RUBATO_LOG_BLOCK_MAX :
					       index->waited_at != index->position + 1) {
				index->waited_at = index->position + 1;
				return 1;
			}
		}
		in_gap = !size || is_torn(index, &entry, size);
		if (in_gap) {
			size = skip_gap(index, entry.offset, room);
			if (is_stream(index))
				log_index_note_damage(index, entry.offset, size);
		} else if (sealed) {
			if (add_entry(index, &entry))
				return -ENOMEM;
			index->sealed += entry.block.fill >> 32;
		} else {
			check_listing(index, &entry);
		}
		index->position += size;
	}
	return 0;
}

static bool is_lapped(const struct log_index *index, const struct log_entry *entry)
{
	u64 end, ring = index->header.ring_size;

	return ring &&
	       read_whole(index, &end, sizeof(end), offsetof(struct rubato_log_header, end)) &&
	       end - entry->block.position > ring;
}

int log_index_load(struct log_index *index, struct log_entry *entry, u8 **records)
{
	u64 messages = (entry->block.fill >> 32) - MIN(entry->known >> 32, entry->block.fill >> 32);
	int error;

	if (entry->unsound) {
		if (!entry->noted) {
			log_index_note_damage(index, entry->offset, (u32)entry->block.fill);
			index->unreadable += messages;
		}
		entry->noted = true;
		return -EBADMSG;
	}
	if (entry->records) {
		*records = malloc((u32)entry->block.fill);
		if (!*records)
			return -ENOMEM;
		memcpy(*records, entry->records, (u32)entry->block.fill);
		return 0;
	}
	if (entry->block.magic != RUBATO_LOG_SEALED)
		return -EBADMSG;
	error = read_sealed(index, entry, records);
	if (error != -EBADMSG)
		return error;
	entry->block.magic = 0; /* it counts once */
	index->sealed -= messages;
	if (is_lapped(index, entry))
		index->overwritten += messages;
	else if (is_stream(index) || log_index_missing(index))
		log_index_note_damage(index, entry->offset, (u32)entry->block.fill);
	return error;
}

#define COMPARE(a, b) (((a) > (b)) - ((a) < (b)))

/* Within one sequence number, the longest first, and then a sealed block before a buffer. */
static int by_slot(const void *left, const void *right)
{
	const struct log_entry *a = left, *b = right;

	return COMPARE(a->block.slot, b->block.slot)		       ?:
		       COMPARE(a->block.sequence, b->block.sequence)   ?:
		       COMPARE((u32)b->block.fill, (u32)a->block.fill) ?:
		       COMPARE(!!a->records, !!b->records)	       ?:
		       COMPARE(a->offset, b->offset);
}

static int by_time(const void *left, const void *right)
{
	const struct log_entry *a = left, *b = right;

	return COMPARE(a->block.begin_ns, b->block.begin_ns) ?: by_slot(a, b);
}

static bool is_new(struct log_index *index, struct log_entry *entry, const struct log_entry *next)
{
	const struct rubato_log_block *block = &entry->block;
	u32 slot = block->slot;

	/* Nothing that an unsound buffer says may hide another block. */
	if (slot == RUBATO_LOG_NO_SLOT || entry->unsound)
		return true;
	if (block->sequence < index->listed[slot].sequence)
		return false;
	if (block->sequence == index->listed[slot].sequence)
		entry->known = index->listed[slot].fill;
	else if (index->listed[slot].unsealed)
		/* A ring has overwritten the sealed copy, but these messages have been read. */
		index->sealed += index->listed[slot].fill >> 32;
	if (!entry->records || !entry->known)
		index->listed[slot].unsealed = false;
	if ((u32)block->fill <= (u32)entry->known)
		return false;
	/* Where there is a second copy, the first may be the torn one. */
	if (next && next->block.slot == slot && next->block.sequence == block->sequence &&
	    !entry->records && log_index_load(index, entry, NULL))
		return false;
	index->listed[slot].sequence = block->sequence;
	index->listed[slot].fill = block->fill;
	index->listed[slot].unsealed = entry->records;
	return true;
}

static void keep_new(struct log_index *index, bool buffers)
{
	struct log_entry *entries = index->entries;
	size_t kept = 0;

	if (!index->count)
		return;
	qsort(entries, index->count, sizeof(*entries), by_slot);
	for (size_t i = 0; i < index->count; i++) {
		if ((buffers || !entries[i].records) &&
		    is_new(index, &entries[i], i + 1 < index->count ? &entries[i + 1] : NULL))
			entries[kept++] = entries[i];
		else
			free(entries[i].records);
	}
	index->count = kept;
	qsort(entries, kept, sizeof(*entries), by_time);
}

static bool is_same_log(const struct log_index *index)
{
	u64 id;

	return read_whole(index, &id, sizeof(id), offsetof(struct rubato_log_header, id)) &&
	       id == index->header.id;
}

/*
 * The order matters against live writers. All that `written` counts, and all that a slot sealed
 * before its buffer was copied, lies before an end that is read later.
 */
int log_index_scan(struct log_index *index, bool more)
{
	struct rubato_log_header *header = &index->header;
	u64 end, ring = header->ring_size;
	struct stat status;
	bool lapped;
	int result;

	clear_entries(index);
	/* After a truncation the file is another log, or none yet. */
	if (more && !is_same_log(index))
		return 0;
	if (!is_stream(index)) {
		if (!read_whole(index, (u8 *)header + RUBATO_LOG_STREAM_HEADER,
				sizeof(*header) - RUBATO_LOG_STREAM_HEADER,
				RUBATO_LOG_STREAM_HEADER))
			log_index_note_damage(index, RUBATO_LOG_STREAM_HEADER, sizeof(*header));
		result = copy_buffers(index);
		if (result)
			return result;
		read_whole(index, &header->end, sizeof(header->end), RUBATO_LOG_STREAM_HEADER);
	}
	if (fstat(index->fd, &status))
		return -errno;
	end = status.st_size - MIN(header_size(index), (u64)status.st_size);
	if (ring)
		end = MIN(header->end, INT64_MAX) & ~7ULL;
	else if (more && !is_stream(index))
		end = MIN(end, header->end);
	lapped = ring && end > index->position + ring;
	if (lapped)
		index->position = end - ring;
	result = find_sealed(index, end, status.st_size, more && !lapped);
	if (result < 0)
		return result;
	/* A buffer's messages come after those of the blocks that the scan has not reached. */
	keep_new(index, !result);
	if (lapped)
		index->overwritten += log_index_missing(index);
	return 0;
}
