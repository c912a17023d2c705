/* SPDX-License-Identifier: MIT */
/*
 * Where a log's bytes go. The header and the threads' buffers are shared mappings of the log
 * itself, so a message is in the file as soon as it is in memory, and a forked child shares the
 * header's counters. A full buffer is copied to the log's end as a sealed block, and used again.
 *
 * A pipe cannot be mapped. Then a memfd holds the header and the buffers, and blocks are sent on.
 */
#ifndef RUBATO_COMMON_LOG_STORE_H
#define RUBATO_COMMON_LOG_STORE_H

#include <limits.h>

#include "common/log/layout.h"
#include "common/log/system.h"

struct log_store {
	struct rubato_log_header *header;
	struct log_descriptor file;
	struct log_descriptor stream; /* fd is -1 if blocks go to the file */
	u64 ring_size;
	u32 buffer_size;
	bool unbuffered; /* a buffer would not outlive the process */
	int error; /* the first that lost a message */
	char path[PATH_MAX]; /* to open the file again if the program closes it */
};

/* Takes copies of `fd`. */
int log_store_open(struct log_store *store, int fd, u64 ring_size);
void log_store_close(struct log_store *store);

/* Returns the file's descriptor, or -EBADF. */
int log_store_file(struct log_store *store);

/* Makes room in the file for a slot's buffer, so that using it cannot fault on a full disk. */
int log_store_add_buffer(struct log_store *store, u32 slot);

/* Writes a sealed block, completing its header. `records` is readable up to its padded size. */
int log_store_append(struct log_store *store, struct rubato_log_block *block, const void *records);

void log_store_count_lost(struct log_store *store, u32 messages, int error);

#endif
