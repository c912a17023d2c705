/* SPDX-License-Identifier: MIT */
/* Writes blocks strictly forward, and among them the index. One thread uses it at a time. */
#ifndef RUBATO_FLAT_WRITER_H
#define RUBATO_FLAT_WRITER_H

#include "consumer/format/flat/encoder.h"

/* Starts zeroed but for the first two. */
struct flat_writer {
	int (*write)(void *context, const struct flat_block *block); /* all of it, or an error */
	void *context;
	bool unindexed; /* may be set at any time, when nobody will keep the bytes as they are */
	u64 since_index; /* bytes from the start of the last index block, or 0 before the first */
	size_t count;
	struct flat_summary pending[FLAT_INDEX_ENTRIES];
};

int flat_write_block(struct flat_writer *writer, const struct flat_block *block);
int flat_write_unit(struct flat_writer *writer, const struct flat_unit *unit);
int flat_write_end(struct flat_writer *writer, u64 part, const struct flat_end *end);

/* To carry on in a file: takes note of a block that is already there. */
void flat_writer_note(struct flat_writer *writer, const struct flat_header *header,
		      const void *lead);

#endif
