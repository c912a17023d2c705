// SPDX-License-Identifier: MIT
#include "consumer/read/import/dat/stream.h"

#include <sys/param.h>

/* A CPU's clock may step back a little. More than this, and one of the two times is damaged. */
#define STEP_BACK_MAX 1000000
#define TIME_MAX (1ULL << 62)

static void pages_open(struct dat_pages *pages, const struct dat_file *file,
		       const struct dat_piece *piece)
{
	*pages = (struct dat_pages){ dat_file_at(file, piece->offset), piece->size };
	if (piece->is_compressed && piece->size)
		pages->left = dat_take_number(&pages->cursor, sizeof(u32));
	pages->is_cut = pages->cursor.failed;
}

/* These two return the bytes that they got: 0 at the end, and -1 for something damaged. */
static long take_plain(struct dat_pages *pages, u8 *page, u32 page_size)
{
	struct dat_cursor *cursor = &pages->cursor;
	u64 wanted = MIN(pages->left, page_size);
	u64 size = MIN(wanted, cursor->end - MIN(cursor->at, cursor->end));

	if (!wanted)
		return 0;
	if (!dat_take_bytes(cursor, page, size))
		size = 0;
	pages->is_cut = size < wanted;
	pages->left = pages->is_cut ? 0 : pages->left - size;
	return size;
}

static long take_compressed(struct dat_pages *pages, const struct dat_file *file, u8 *page,
			    u32 page_size)
{
	u32 size;

	while (pages->chunk_at == pages->chunk_size) {
		if (!pages->left || pages->is_cut)
			return 0;
		pages->left--;
		pages->chunk_at = pages->chunk_size = 0;
		free(pages->chunk);
		pages->chunk = dat_file_expand(file, &pages->cursor, &pages->chunk_size);
		pages->is_cut = pages->cursor.failed;
		if (!pages->chunk)
			return pages->is_cut ? 0 : -1;
	}
	size = MIN(pages->chunk_size - pages->chunk_at, page_size);
	memcpy(page, pages->chunk + pages->chunk_at, size);
	pages->chunk_at += size;
	return size;
}

/* Reads the next page that has a sound header, and returns how many it passed over. */
static u64 read_page(const struct dat_stream *stream, struct dat_pages *pages,
		     struct dat_page *page)
{
	const struct dat_file *file = stream->file;
	u32 page_size = stream->piece->page_size;

	for (u64 passed = 0;; passed++) {
		long size = stream->piece->is_compressed ?
				    take_compressed(pages, file, page->bytes, page_size) :
				    take_plain(pages, page->bytes, page_size);

		page->follows_damage = passed;
		page->is_there = size;
		if (!size)
			return passed;
		if (size < 0)
			continue;
		memset(page->bytes + size, 0, page_size - size);
		if (!page_open(&page->walk, page->bytes, page_size, file->word, file->big_endian) ||
		    page->walk.time > TIME_MAX)
			continue;
		page->walk.end = MAX(page->walk.at, MIN(page->walk.end, page->bytes + size));
		return passed;
	}
}

int dat_stream_open(struct dat_stream *stream, const struct dat_file *file,
		    const struct dat_piece *piece)
{
	*stream = (struct dat_stream){ file, piece };
	if (!piece->size)
		return 0;
	stream->current.bytes = calloc(1, piece->page_size + KERNEL_RECORD_SLACK);
	stream->ahead.bytes = calloc(1, piece->page_size + KERNEL_RECORD_SLACK);
	if (!stream->current.bytes || !stream->ahead.bytes)
		return -ENOMEM;
	pages_open(&stream->pages, file, piece);
	stream->damaged_pages = read_page(stream, &stream->pages, &stream->ahead);
	return 0;
}

void dat_stream_close(struct dat_stream *stream)
{
	free(stream->current.bytes);
	free(stream->ahead.bytes);
	free(stream->pages.chunk);
}

/*
 * Pages have no checksum. One whose records do not fill it exactly, or whose times do not fit
 * between its neighbours', is damaged somewhere, so none of it is believed.
 */
static bool is_sound(struct dat_stream *stream)
{
	const struct kernel_page *next = &stream->ahead.walk;
	struct kernel_page walk = stream->current.walk;
	bool is_last = !stream->ahead.is_there;
	struct kernel_record record;
	u64 first;

	if (!page_next(&walk, &record, stream->file->big_endian))
		return !walk.damaged || (is_last && stream->pages.is_cut);
	first = record.time;
	while (page_next(&walk, &record, stream->file->big_endian))
		continue;
	if (walk.damaged && !(is_last && stream->pages.is_cut))
		return false;
	if (first + STEP_BACK_MAX < stream->last_time || record.time + STEP_BACK_MAX < first ||
	    record.time > TIME_MAX)
		return false;
	if (!is_last && next->at < next->end && next->time + STEP_BACK_MAX < record.time &&
	    next->time >= stream->last_time)
		return false;
	stream->last_time = record.time;
	return true;
}

bool dat_stream_turn(struct dat_stream *stream)
{
	for (;;) {
		struct dat_page spent = stream->current;

		stream->is_damaged |= stream->ahead.follows_damage;
		if (!stream->ahead.is_there) {
			stream->is_damaged |= stream->pages.is_cut;
			stream->current.walk.at = stream->current.walk.end;
			return false;
		}
		stream->current = stream->ahead;
		stream->ahead = spent;
		stream->damaged_pages += read_page(stream, &stream->pages, &stream->ahead);
		if (is_sound(stream))
			break;
		stream->is_damaged = true;
		stream->damaged_pages++;
	}
	if (stream->current.walk.lost == PAGE_LOST_UNKNOWN)
		stream->lost_more = true;
	else
		stream->lost += stream->current.walk.lost;
	return true;
}

int dat_stream_sum_losses(const struct dat_stream *stream, u64 *counted, u64 *uncounted)
{
	CLEANUP(free) u8 *bytes = malloc(stream->piece->page_size);
	struct dat_page page = { bytes };
	struct dat_pages pages;

	if (!bytes)
		return -ENOMEM;
	*counted = *uncounted = 0;
	pages_open(&pages, stream->file, stream->piece);
	for (read_page(stream, &pages, &page); page.is_there; read_page(stream, &pages, &page)) {
		if (page.walk.lost == PAGE_LOST_UNKNOWN)
			++*uncounted;
		else
			*counted += page.walk.lost;
	}
	free(pages.chunk);
	return 0;
}
