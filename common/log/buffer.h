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
 */
#ifndef RUBATO_COMMON_LOG_BUFFER_H
#define RUBATO_COMMON_LOG_BUFFER_H

#include "common/log/clock.h"
#include "common/log/store.h"

/* Ids that are defined anew as needed, for formats that have none of their own. */
#define LOG_SHARED_IDS 240
#define LOG_FIRST_OWN_ID (RUBATO_LOG_ID_FIRST_MESSAGE + LOG_SHARED_IDS)

/* What the current block has defined. */
struct log_definitions {
	u32 own[RUBATO_LOG_IDS / 32]; /* a bit for each id */
	struct {
		u32 offset, size;
	} shared[LOG_SHARED_IDS];
};

/* Small, because a dlopened library gets little static thread-local storage. */
struct log_thread {
	u64 generation;
	struct rubato_log_block *block; /* NULL if the thread has no buffer */
	struct log_definitions *defined;
	u32 capacity; /* for records */
	u32 stamp; /* of the last message */
	u64 base_ns; /* what stamps count from */
	struct log_clock clock;
	u32 retry_in; /* messages until a buffer is asked for again */
	bool busy;
};

/* The other models may call malloc on first use, which a signal handler must not. */
#ifdef __GLIBC__
#define LOG_TLS_MODEL __attribute__((tls_model("initial-exec")))
#else
#define LOG_TLS_MODEL
#endif

extern __thread struct log_thread log_thread LOG_TLS_MODEL __attribute__((visibility("hidden")));

static inline bool log_thread_enter(void)
{
	if (unlikely(log_thread.busy))
		return false;
	log_thread.busy = true;
	__atomic_signal_fence(__ATOMIC_SEQ_CST);
	return true;
}

static inline void log_thread_leave(void)
{
	__atomic_signal_fence(__ATOMIC_SEQ_CST);
	log_thread.busy = false;
}

int log_buffer_setup(void);

/* Between enter and leave: gives the thread an empty buffer, if one can be had. */
bool log_buffer_renew(struct log_store *store, u64 generation);

/* Fills in a block's thread, time and losses. */
void log_block_begin(struct rubato_log_block *block, const struct log_store *store, u64 ns);

/* Sends on what a stream's buffers hold. */
int log_buffer_flush_all(struct log_store *store, u64 generation);

/* Gives back this thread's buffer. */
void log_buffer_release(struct log_store *store, u64 generation);

#endif
