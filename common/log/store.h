/* SPDX-License-Identifier: MIT */
/*
 * Where a log's bytes go: one process's hold on one part of it. The threads' buffers are shared
 * mappings of the file itself, so a message is in the file as soon as it is in memory. A full
 * buffer is copied to the file's end as a sealed block, and used again.
 *
 * A pipe cannot be mapped. Then a memfd holds the buffers, and blocks are sent on.
 *
 * -EAGAIN from any of this means that the file has changed: get the store again, and try again.
 */
#ifndef RUBATO_COMMON_LOG_STORE_H
#define RUBATO_COMMON_LOG_STORE_H

#include "common/log/part.h"

/* What one process's stores of one log have in common. */
struct log_local {
	u64 serial; /* tells the process's logs apart */
	u32 stores;
	int error; /* the first that lost a message */
	bool unbuffered; /* a buffer might never be sent */
};

struct log_store {
	u64 refused; /* the number of a newer part that could not be opened, or 0 */
	u64 refused_ns;
	struct log_shared *shared;
	struct log_local *local;
	struct log_part *part;
	u64 number; /* if the part has another, it has been used again */
	struct log_identity identity;
	struct rubato_log_header *header; /* touched only through the guard */
	int fd, borrowers_fd;
	int stream; /* or -1 */
	struct log_identity stream_identity;
} __attribute__((aligned(8)));

/* Takes copies of `fd`. `path` is NULL, or the file's absolute path. */
int log_store_open(struct log_store *store, int fd, const char *path, u64 ring_size);

/* Opens the newest part of the log that `older` is of. */
int log_store_open_newest(struct log_store *store, struct log_store *older);

/* Whether there is a newer part that is worth trying to open. */
bool log_store_is_behind(const struct log_store *store);

void log_store_close(struct log_store *store);

/* A block on its way out. `records` is readable up to its padded size. */
struct log_parcel {
	struct rubato_log_block header;
	const void *records;
	/* If it is a thread's own buffer, what has been summed; and its seat, to be emptied. */
	const struct rubato_log_progress *summed;
	struct log_seat *seat;
};

/* Writes a sealed block, completing its header. */
int log_store_append(struct log_store *store, struct log_parcel *parcel);

/* `error` may be 0. */
void log_store_count_lost(struct log_store *store, u64 messages, int error);
void log_store_note_error(struct log_store *store, int error);

/* Counts what was added to a seat's buffer after the file had lost it. */
void log_store_settle(struct log_store *store, struct log_seat *seat);

/* Counts all that has been done to the file. One that was deleted is not replaced. */
void log_store_take_stock(struct log_store *store);

/* The part has been deleted, or is now another file's. */
static inline bool log_store_is_gone(const struct log_store *store)
{
	return log_get(store->part->number) != store->number || log_get(store->part->deleted);
}

#endif
