/* SPDX-License-Identifier: MIT */
/* Finds a log's blocks, in a file that may be torn, damaged, wrapped or still being written. */
#ifndef RUBATO_LOG_INDEX_H
#define RUBATO_LOG_INDEX_H

#include "common/log/layout.h"
#include "consumer/base/error.h"

struct log_entry {
	struct rubato_log_block block;
	u64 offset; /* of the block in the file */
	u8 *records; /* a copy of a live buffer's; NULL for a sealed block */
	u64 known; /* as `fill`: how much of it an earlier scan has listed */
	bool unsound; /* a buffer that does not match its checkpoint */
	bool noted; /* its damage is counted */
};

struct log_index {
	int fd;
	struct rubato_log_header header;
	/* What the last scan found that the ones before had not, by time of beginning. */
	struct log_entry *entries;
	size_t count, capacity;

	u64 sealed; /* messages in the sealed blocks found, less those that proved unsound */
	u64 overwritten;
	u64 unreadable; /* messages that `sealed` does not account for, in damaged blocks */
	u64 damaged_bytes;
	u64 first_damage; /* its offset */

	u64 position; /* where the next scan starts */
	u64 waited_at; /* one more than the position of a gap that a writer may be filling */
	struct {
		u64 sequence;
		u64 fill;
		bool unsealed; /* it has been seen only in its buffer */
	} listed[RUBATO_LOG_SLOTS];
};

/* Borrows `fd`. */
int log_index_open(struct log_index *index, int fd, struct error *error);
void log_index_close(struct log_index *index);

/* With `more`, another scan will follow, and what is still being written is left for it. */
int log_index_scan(struct log_index *index, bool more);

/* Hands over the block's records, or -EBADMSG, which it has accounted for. */
int log_index_load(struct log_index *index, struct log_entry *entry, u8 **records);

void log_index_note_damage(struct log_index *index, u64 offset, u64 size);

/* Messages that were stored but are not there, overwritten ones apart. */
u64 log_index_missing(const struct log_index *index);

#endif
