/* SPDX-License-Identifier: MIT */
/* The sound records of one CPU in one instance, and what is missing between them. */
#ifndef RUBATO_DAT_STREAM_H
#define RUBATO_DAT_STREAM_H

#include "consumer/format/kernel/page.h"
#include "consumer/read/import/dat/file.h"

/* Where a piece's next page is. */
struct dat_pages {
	struct dat_cursor cursor;
	u64 left; /* bytes, or else chunks */
	u8 *chunk;
	u32 chunk_size;
	u32 chunk_at;
	bool is_cut;
};

struct dat_page {
	u8 *bytes;
	struct kernel_page walk;
	bool is_there;
	bool follows_damage;
};

struct dat_stream {
	const struct dat_file *file;
	const struct dat_piece *piece;
	struct kernel_record record; /* the next; its data may be changed */

	/* What is missing before that record, or at the end. The caller clears these. */
	u64 lost;
	bool lost_more; /* an unknown number */
	bool is_damaged;

	u64 damaged_pages;
	struct dat_pages pages;
	struct dat_page current;
	struct dat_page ahead;
	u64 last_time; /* of the last sound page's last record, by the file's clock */
};

/* It needs closing even after a failure. */
int dat_stream_open(struct dat_stream *stream, const struct dat_file *file,
		    const struct dat_piece *piece);
void dat_stream_close(struct dat_stream *stream);

bool dat_stream_turn(struct dat_stream *stream);

/* Returns false at the end. */
static inline bool dat_stream_next(struct dat_stream *stream)
{
	while (!page_next(&stream->current.walk, &stream->record, stream->file->big_endian))
		if (!dat_stream_turn(stream))
			return false;
	return true;
}

/* Reads all its pages again: the losses that they count, and how many do not count theirs. */
int dat_stream_sum_losses(const struct dat_stream *stream, u64 *counted, u64 *uncounted);

#endif
