/* SPDX-License-Identifier: MIT */
/*
 * The true state of a log, in memory that forked children share. A file's header only repeats it:
 * nothing that is read from a file decides where anything is written.
 *
 * A part is one file of the log. Rotating the log or deleting its file starts the next part.
 * Truncating the file restarts the same part, under a new id.
 *
 * Writers do not wait for each other. Each passes a gate, takes room with a compare-and-swap, and
 * writes. Whoever repairs the file holds the log's lock, shuts the gate and lets those inside
 * leave. Since they may have been killed, it waits only for so long, and then starts a new round
 * of the gate in which they no longer count.
 *
 * Adding to a buffer passes no gate, so a thread may still store into a buffer that the file has
 * lost. Its seat tells where that is, and nothing else is put there until the thread moves on.
 */
#ifndef RUBATO_COMMON_LOG_PART_H
#define RUBATO_COMMON_LOG_PART_H

#include <limits.h>

#include "common/log/seat.h"
#include "common/log/system.h"

#define LOG_FILE_HEADER sizeof(struct rubato_log_header)

/* A process that cannot open the newer files can go on in its own for this many rotations. */
#define LOG_PARTS 32

struct log_part {
	u64 gate;
	u64 number;
	u64 id;
	u64 key; /* its first id */
	struct log_identity identity;
	u64 end, written, lost, removed; /* as in the header */
	u64 witness; /* the offset of a block that was whole while the header was, or 0 */
	struct log_slot {
		u64 offset; /* of its buffer, or 0 */
		u64 id; /* the part's when the buffer was made */
		u64 sequence;
	} slots[RUBATO_LOG_SLOTS];
	u8 description[RUBATO_LOG_STREAM_HEADER];
	u32 buffers; /* that have a fixed place */
	bool deleted;
	char path[PATH_MAX]; /* where it was made; empty if that is unknown */
} __attribute__((aligned(8)));

struct log_shared {
	u64 key; /* its first part's */
	u64 newest; /* the number of a part */
	u64 lacking; /* messages, lost or removed, in all parts */
	u64 ring_size;
	struct log_identity folder; /* that `path` is in */
	u32 buffer_size;
	u32 lock; /* for repairs and rotation; in a stream, for writing */
	bool is_stream;
	char boot_id[40]; /* read early: a chroot may hide it later */
	char path[PATH_MAX]; /* empty if the log was opened by descriptor */
	char scratch[PATH_MAX]; /* under the lock */
	struct log_part parts[LOG_PARTS];
};

static inline struct log_part *log_part_numbered(struct log_shared *shared, u64 number)
{
	return &shared->parts[number % LOG_PARTS];
}

/* Makes it the part of this number, in this empty file. Nobody may be inside the gate. */
int log_part_start(struct log_shared *shared, u64 number, int fd, const char *path);

/* With the gate shut. */
void log_part_restart(const struct log_shared *shared, struct log_part *part);
int log_part_write_header(const struct log_part *part, int fd);

/* With the gate shut: counts all that the file held as removed, and returns how many that is. */
u64 log_part_count_removed(struct log_shared *shared, struct log_part *part);

/* False if the gate is shut. */
bool log_part_enter(struct log_part *part, u32 *round);
bool log_part_is_inside(const struct log_part *part, u32 round);
void log_part_leave(struct log_part *part, u32 round);
void log_part_shut(struct log_part *part);
void log_part_unshut(struct log_part *part);

/* Returns the position of `size` bytes of room. */
u64 log_part_reserve(const struct log_shared *shared, struct log_part *part, u32 size);

#endif
