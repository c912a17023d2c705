/* SPDX-License-Identifier: MIT */
/*
 * A thread's buffer: one block that only this thread adds to.
 *
 * A message counts once the block's `fill` covers it, which is one store after its bytes. So a
 * thread may die at any instruction. Sealing writes a copy and only then empties the buffer and
 * gives it the next sequence number; a reader that meets both takes the longer.
 *
 * Every block defines the ids that it uses. So processes need not agree on ids, and any block can
 * be overwritten or lost without harm to the others.
 *
 * A signal handler that finds its thread `busy` leaves the buffer alone, and writes its message as
 * a block of its own.
 *
 * Whenever a message reads the clock, it checks that the file is still the same. Every few
 * milliseconds it also verifies what takes a system call to know: that the caller is no borrower,
 * and that the guard is armed.
 */
#ifndef RUBATO_COMMON_LOG_BUFFER_H
#define RUBATO_COMMON_LOG_BUFFER_H

#include "common/log/store.h"
#include "common/log/thread.h"

/* A reference to the open log, and what was current just before it was taken. */
struct log_hold {
	struct log_store *store;
	u64 generation;
	u32 changes;
};

/* `on_exit` is called in each thread that ends with a seat. */
int log_buffer_setup(void (*on_exit)(void *));

/* These three are called between log_thread_enter() and log_thread_leave(). */

/* Returns false if the buffer must not be touched until it is renewed. */
bool log_buffer_check(u64 now);

/* Sees that the thread has a buffer of this log, with room for `size` bytes. */
int log_buffer_renew(const struct log_hold *hold, u64 size);

/* Leaves this thread's buffer, whose messages stay in the log. `store` may be NULL. */
void log_buffer_release(struct log_store *store);

/* Sends on what the thread's own buffer of a stream holds. */
void log_buffer_send(const struct log_hold *hold);

/* Fills in the thread, time and losses of a block that comes from no buffer. */
void log_block_begin_alone(struct rubato_log_block *block, const struct log_store *store);

#endif
