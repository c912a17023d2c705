/* SPDX-License-Identifier: MIT */
/*
 * Seats, and a lock, for a family: the process that first opened a log, and all that it forked.
 *
 * A thread takes a seat with its first message and has it for life. The seat's number is its slot
 * in every log. Both seats and locks are robust futexes, which the kernel itself marks when their
 * owner exits, is killed or execs. That needs no /proc, no descriptor and no comparing of pids, so
 * it holds in any chroot or namespace.
 */
#ifndef RUBATO_COMMON_LOG_SEAT_H
#define RUBATO_COMMON_LOG_SEAT_H

#include <linux/futex.h>
#include <sys/types.h>

#include "common/log/layout.h"

struct log_seat {
	/* The kernel finds `owner` at a distance from the list entry that the C library chose. */
	u32 owner;
	s32 pid;
	u64 list_entry[7];

	/* The owner's buffer, told where nothing done to the file can reach. */
	u64 fill; /* as the buffer's */
	u64 id; /* of the header that the buffer belongs to; 0 if there is no buffer */
	u64 file; /* the key of the file that it is mapped from */
	u64 offset;
	/* If these ids are the same, the file lost the buffer, and so many messages were counted. */
	u64 removed_id;
	u64 removed_from; /* the key of that log */
	u32 removed;
} __attribute__((aligned(64)));

struct log_family {
	u32 changes; /* rises when a log's file is replaced or repaired */
	u32 seats_used; /* no seat from here on was ever taken */
	struct log_seat seats[RUBATO_LOG_SLOTS];
};

/* Shared memory that is never unmapped. */
extern struct log_family *log_family __attribute__((visibility("hidden")));

int log_family_setup(void);

static inline u32 log_seats_used(void)
{
	return __atomic_load_n(&log_family->seats_used, __ATOMIC_SEQ_CST);
}

/* The seat's owner, or 0 if it is free. */
static inline pid_t log_seat_owner(const struct log_seat *seat)
{
	return __atomic_load_n(&seat->owner, __ATOMIC_ACQUIRE) & FUTEX_TID_MASK;
}

/* A thread as the kernel knows it. */
struct log_task {
	pid_t tid;
	struct robust_list_head *list; /* NULL if the kernel will not mark what it holds */
};

/* Fills in `task`. NULL if all seats are taken. With no list, it must be given back by hand. */
struct log_seat *log_seat_take(struct log_task *task);
void log_seat_give_back(struct log_seat *seat);

/* One holding of a lock. Signals must be blocked from taking it to releasing it. */
struct log_lock {
	u32 *word;
	struct robust_list_head *list, own_list;
	struct robust_list *pending; /* what the C library had there */
};

/* `task` is the caller, to save asking the kernel, or NULL. */
bool log_lock_try(struct log_lock *lock, u32 *word, const struct log_task *task);
void log_lock_release(struct log_lock *lock);

/* Returns when the lock may be free, and after a tenth of a second at the latest. */
void log_lock_wait(u32 *word);

#endif
