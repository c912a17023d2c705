/* SPDX-License-Identifier: MIT */
/* Reads an application's log: the messages of all its threads, in time order. */
#ifndef RUBATO_LOG_FILE_H
#define RUBATO_LOG_FILE_H

#include "consumer/base/error.h"
#include "consumer/format/log/block.h"

struct log_file;

/* Either a message, or how many the writer could not store before this time. */
struct log_item {
	u64 time;
	struct log_message *message;
	u64 lost;
};

/* Complete once every item has been read. */
struct log_totals {
	u64 lost;
	u64 overwritten; /* by a ring, or gone with a truncated or deleted file */
	u64 missing; /* stored, but no longer in the file */
	u64 damaged_bytes;
	u64 first_damage;
};

/* `id` may be NULL. */
bool log_file_detect(int fd, u64 *id);

/* Keeps a copy of `fd`. With `follow`, what is being written is left to log_file_refresh(). */
int log_file_open(int fd, bool follow, struct log_file **file, struct error *error);
void log_file_free(struct log_file *file);
DEFINE_CLEANUP(struct log_file *, log_file_free)

const struct rubato_log_header *log_file_header(const struct log_file *file);
struct log_totals log_file_totals(const struct log_file *file);

/* Returns 1, 0 at the end, or -ENOMEM. The message is valid until the next call. */
int log_file_next(struct log_file *file, struct log_item *item);

/* Goes on, backward or forward, from the first item that is not before `time`. */
void log_file_seek(struct log_file *file, u64 time);

/* Forgets all items, and goes on with what has been logged since. */
int log_file_refresh(struct log_file *file);

#endif
