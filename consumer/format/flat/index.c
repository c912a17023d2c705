// SPDX-License-Identifier: MIT
#include "consumer/format/flat/index.h"

#include <sys/stat.h>

#include "consumer/base/array.h"
#include "consumer/base/cleanup.h"
#include "consumer/base/read_at.h"

#define HEADER_SIZE sizeof(struct flat_header)
#define SEARCH_STEP 4096

struct end_block {
	struct flat_header header;
	struct flat_end end;
} __packed;

bool flat_has_magic(int fd)
{
	char magic[FLAT_MAGIC_SIZE];

	return read_at(fd, magic, sizeof(magic), 0) == sizeof(magic) &&
	       !memcmp(magic, FLAT_MAGIC, sizeof(magic));
}

int flat_entry_read(int fd, const struct flat_entry *entry, void *body)
{
	struct flat_header header;
	u32 size = entry->header.size;

	if (read_at(fd, &header, HEADER_SIZE, entry->position) < HEADER_SIZE ||
	    read_at(fd, body, size, entry->position + HEADER_SIZE) < size)
		return errno ? -errno : -EBADMSG;
	return memcmp(&header, &entry->header, sizeof(header)) ? -EBADMSG : 0;
}

/* Returns the block's position, or -1. */
static off_t find_end(int fd, struct end_block *block)
{
	struct stat status;
	off_t position;

	if (fstat(fd, &status))
		return -1;
	position = status.st_size - (off_t)sizeof(*block);
	if (position < 0 || read_at(fd, block, sizeof(*block), position) != sizeof(*block) ||
	    flat_header_check(&block->header) || block->header.kind != FLAT_END ||
	    block->header.size != sizeof(block->end) ||
	    !flat_body_is_sound(&block->header, &block->end))
		return -1;
	return position;
}

bool flat_read_end(int fd, struct flat_end *end)
{
	struct end_block block;

	if (find_end(fd, &block) < 0)
		return false;
	*end = block.end;
	return true;
}

static int add(struct flat_index *index, u64 position, const struct flat_summary *summary)
{
	struct flat_entry *entry;

	if (array_grow(&index->entries, index->count, sizeof(*entry)))
		return -ENOMEM;
	entry = &index->entries[index->count++];
	*entry = (struct flat_entry){ position, summary->header };
	memcpy(entry->lead, summary->lead, flat_lead_size(&summary->header));
	return 0;
}

/*
 * Adds what the index block that lies `*back` bytes before `*from` lists, and moves both to it.
 * It must end at `*covered`, from where on every byte is accounted for.
 */
static int load_step(struct flat_index *index, int fd, u64 *from, u64 *back, u64 *covered,
		     struct flat_summary *list)
{
	struct flat_entry block = { *from - *back };
	int ret;

	if (!*back || *back > *from ||
	    read_at(fd, &block.header, HEADER_SIZE, block.position) != HEADER_SIZE ||
	    flat_header_check(&block.header) || block.header.kind != FLAT_INDEX ||
	    block.position + flat_block_size(&block.header) != *covered ||
	    flat_entry_read(fd, &block, list) || !flat_body_is_sound(&block.header, list))
		return -EBADMSG;
	*covered = *from = block.position;
	*back = block.header.offset;
	for (size_t i = block.header.size / sizeof(*list); i--;) {
		memcpy(list[i].header.magic, FLAT_MAGIC, sizeof(list[i].header.magic));
		if (flat_header_check(&list[i].header) ||
		    flat_block_size(&list[i].header) > *covered)
			return -EBADMSG;
		*covered -= flat_block_size(&list[i].header);
		ret = add(index, *covered, &list[i]);
		if (ret)
			return ret;
	}
	return 0;
}

static int load_stored(struct flat_index *index, int fd)
{
	CLEANUP(free) struct flat_summary *list = NULL;
	struct end_block block;
	off_t position = find_end(fd, &block);
	u64 from = position, covered = position, back;
	int ret = 0;

	if (position < 0)
		return -EBADMSG;
	list = malloc(FLAT_BLOCK_MAX);
	if (!list)
		return -ENOMEM;
	for (back = block.header.offset; !ret && covered;)
		ret = load_step(index, fd, &from, &back, &covered, list);
	return ret;
}

int flat_index_load(struct flat_index *index, int fd)
{
	int ret = load_stored(index, fd);

	if (ret != -EBADMSG)
		return ret;
	index->count = 0;
	return flat_index_walk(index, fd);
}

/* The position of the next header, or else `size`. It steps over what the disk cannot read. */
static u64 resynchronise(int fd, u64 position, u64 size)
{
	u8 bytes[SEARCH_STEP + HEADER_SIZE];

	for (; position < size; position += SEARCH_STEP) {
		size_t got = read_at(fd, bytes, sizeof(bytes), position);
		size_t at = flat_header_find(bytes, got);

		if (at + HEADER_SIZE <= got)
			return position + at;
	}
	return size;
}

/*
 * If bytes went missing, the next block starts inside the last one: that shows in its checksum.
 * Returns where to go on, which is always beyond the start of the last block.
 */
static u64 skip_damage(struct flat_index *index, int fd, u64 position, u64 size, const char *why,
		       u8 *body)
{
	const struct flat_entry *last = index->count ? &index->entries[index->count - 1] : NULL;
	u64 next;

	if (last && last->position + flat_block_size(&last->header) == position &&
	    (flat_entry_read(fd, last, body) || !flat_body_is_sound(&last->header, body))) {
		position = last->position;
		why = "a block has a wrong checksum";
		index->count--;
	}
	next = resynchronise(fd, position + 1, size);
	if (index->skipped)
		index->skipped(index->context, position, next, why);
	return next;
}

int flat_index_walk(struct flat_index *index, int fd)
{
	CLEANUP(free) u8 *body = malloc(FLAT_BLOCK_MAX);
	struct stat status;

	if (!body || fstat(fd, &status))
		return -errno;
	for (u64 position = 0, size = status.st_size; position < size;) {
		struct flat_summary summary;
		size_t got = read_at(fd, &summary, sizeof(summary), position);
		int failure = got < sizeof(summary) ? errno : 0;
		int ret = got >= HEADER_SIZE ? flat_header_check(&summary.header) : 0;
		const char *why = NULL;

		if (ret == -EPROTONOSUPPORT)
			return ret;
		if (failure || ret)
			why = failure ? strerror(failure) : "no block starts there";
		else if (got < HEADER_SIZE || flat_block_size(&summary.header) > size - position)
			why = "a block is cut short";
		if (why) {
			position = skip_damage(index, fd, position, size, why, body);
			continue;
		}
		ret = add(index, position, &summary);
		if (ret)
			return ret;
		position += flat_block_size(&summary.header);
	}
	if (index->count) {
		const struct flat_entry *last = &index->entries[index->count - 1];

		index->end = last->position + flat_block_size(&last->header);
	}
	return 0;
}
