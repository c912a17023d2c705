// SPDX-License-Identifier: MIT
#include <fcntl.h>
#include <stdint.h>
#include <sys/param.h>

#include "consumer/base/read_at.h"
#include "consumer/format/log/file.h"
#include "consumer/format/log/index.h"

/* More than all slots' blocks take at once. Past it, a forged log only loses its order. */
#define OPEN_BUDGET (512U << 20)

struct open_block {
	u64 time;
	size_t entry;
	struct log_block *block;
};

struct log_file {
	struct log_index index;
	size_t next_entry;
	/* A heap of the blocks that overlap the present, which is about one for each thread. */
	struct open_block *heap;
	size_t count, capacity;
	u64 footprint; /* of those blocks */
	bool top_is_used;
	u64 since;
	u64 time; /* of the last item */
	u64 lost; /* as told so far */
	u64 lost_before; /* the last refresh */
};

bool log_file_detect(int fd, u64 *id)
{
	char start[offsetof(struct rubato_log_header, ring_size)] = "";

	read_at(fd, start, sizeof(start), 0);
	if (id)
		memcpy(id, start + offsetof(struct rubato_log_header, id), sizeof(*id));
	return !memcmp(start, RUBATO_LOG_MAGIC, sizeof(RUBATO_LOG_MAGIC) - 1);
}

int log_file_open(int fd, bool follow, struct log_file **result, struct error *error)
{
	CLEANUP(log_file_free) struct log_file *file = NULL;
	CLEANUP(close) int copy = fcntl(fd, F_DUPFD_CLOEXEC, 0);
	int status;

	if (copy < 0)
		return error_errno(error, -errno, "cannot open the log");
	file = calloc(1, sizeof(*file));
	if (!file)
		return error_no_memory(error);
	status = log_index_open(&file->index, TAKE_FD(copy), error);
	if (status)
		return status;
	status = log_index_scan(&file->index, follow);
	if (status)
		return error_errno(error, status, "cannot read the log");
	*result = TAKE(file);
	return 0;
}

void log_file_seek(struct log_file *file, u64 time)
{
	while (file->count)
		log_block_free(file->heap[--file->count].block);
	file->footprint = 0;
	file->top_is_used = false;
	file->next_entry = 0;
	file->since = time;
	file->time = 0;
	file->lost = file->lost_before;
}

void log_file_free(struct log_file *file)
{
	if (!file)
		return;
	log_file_seek(file, 0);
	free(file->heap);
	close(file->index.fd);
	log_index_close(&file->index);
	free(file);
}

int log_file_refresh(struct log_file *file)
{
	file->lost_before = file->lost;
	log_file_seek(file, 0);
	return log_index_scan(&file->index, true);
}

const struct rubato_log_header *log_file_header(const struct log_file *file)
{
	return &file->index.header;
}

struct log_totals log_file_totals(const struct log_file *file)
{
	const struct log_index *index = &file->index;
	struct log_totals totals = {
		.lost = MAX(index->header.lost, file->lost),
		.overwritten = index->overwritten + index->header.removed,
		.missing = log_index_missing(index) + index->unreadable,
		.damaged_bytes = index->damaged_bytes,
		.first_damage = index->first_damage,
	};

	return totals;
}

static bool is_before(const struct open_block *a, const struct open_block *b)
{
	return a->time != b->time ? a->time < b->time : a->entry < b->entry;
}

static void sift_down(struct log_file *file)
{
	struct open_block moving = file->heap[0];
	size_t at = 0, child;

	while ((child = 2 * at + 1) < file->count) {
		if (child + 1 < file->count &&
		    is_before(&file->heap[child + 1], &file->heap[child]))
			child++;
		if (!is_before(&file->heap[child], &moving))
			break;
		file->heap[at] = file->heap[child];
		at = child;
	}
	file->heap[at] = moving;
}

static int push(struct log_file *file, struct open_block open)
{
	size_t at = file->count;

	if (file->count == file->capacity) {
		size_t capacity = 2 * file->capacity + 16;
		struct open_block *heap = reallocarray(file->heap, capacity, sizeof(*heap));

		if (!heap)
			return -ENOMEM;
		file->heap = heap;
		file->capacity = capacity;
	}
	for (; at && is_before(&open, &file->heap[(at - 1) / 2]); at = (at - 1) / 2)
		file->heap[at] = file->heap[(at - 1) / 2];
	file->heap[at] = open;
	file->count++;
	file->footprint += open.block->footprint;
	return 1;
}

/* Returns as log_block_next(), but damage only ends the block. */
static int advance(struct log_file *file, struct open_block *open)
{
	struct log_entry *entry = &file->index.entries[open->entry];
	struct log_block *block = open->block;
	int result;

	do
		result = log_block_next(block);
	while (result > 0 && (block->at <= (u32)entry->known || block->message.time < file->since));
	open->time = block->message.time;
	if (result != -EBADMSG)
		return result;
	if (!entry->noted) {
		log_index_note_damage(&file->index,
				      entry->offset + sizeof(entry->block) + block->at,
				      (u32)entry->block.fill - block->at);
		file->index.unreadable += log_block_unread(block);
	}
	entry->noted = true;
	return 0;
}

static int advance_top(struct log_file *file)
{
	struct log_block *block = file->heap[0].block;
	int result;

	file->footprint -= block->footprint;
	result = advance(file, &file->heap[0]);
	if (result > 0) {
		file->footprint += block->footprint;
	} else {
		log_block_free(block);
		file->heap[0] = file->heap[--file->count];
	}
	if (file->count > 1)
		sift_down(file);
	return MIN(result, 0);
}

static int open_entry(struct log_file *file, size_t number)
{
	struct log_entry *entry = &file->index.entries[number];
	struct open_block open = { .entry = number };
	u8 *records;
	int result;

	if (entry->block.end_ns < file->since)
		return -ENOENT;
	result = log_index_load(&file->index, entry, &records);
	if (result)
		return result;
	open.block = log_block_new(&entry->block, records, file->index.header.long_size);
	if (!open.block)
		return -ENOMEM;
	result = advance(file, &open);
	if (result > 0)
		result = push(file, open);
	if (result <= 0)
		log_block_free(open.block);
	return MIN(result, 0);
}

/* Returns whether there is a loss to tell, given the writers' running count at some time. */
static bool find_loss(struct log_file *file, u64 total, u64 time, struct log_item *item)
{
	if (total <= file->lost)
		return false;
	file->time = MAX(file->time, MIN(time, INT64_MAX));
	*item = (struct log_item){ .time = file->time, .lost = total - file->lost };
	file->lost = total;
	return file->time >= file->since;
}

int log_file_next(struct log_file *file, struct log_item *item)
{
	struct log_index *index = &file->index;

	if (file->top_is_used) {
		file->top_is_used = false;
		if (advance_top(file))
			return -ENOMEM;
	}
	while (file->next_entry < index->count) {
		const struct rubato_log_block *block = &index->entries[file->next_entry].block;
		int error;

		if (file->count &&
		    (block->begin_ns > file->heap[0].time || file->footprint > OPEN_BUDGET))
			break;
		error = open_entry(file, file->next_entry++);
		if (error == -ENOMEM)
			return error;
		if (error != -EBADMSG && find_loss(file, block->lost, block->begin_ns, item))
			return 1;
	}
	if (!file->count)
		return find_loss(file, index->header.lost, MAX(file->since, index->header.start_ns),
				 item);
	file->time = MAX(file->time, file->heap[0].time);
	*item = (struct log_item){ .time = file->time, .message = &file->heap[0].block->message };
	file->top_is_used = true;
	return 1;
}
