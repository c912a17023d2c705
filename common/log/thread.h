/* SPDX-License-Identifier: MIT */
/*
 * What a thread keeps, and whose that is. The child of a fork has a copy, which it must forget.
 * The child of a vfork has the very same memory, which it must leave alone: it is a borrower, and
 * writes each message as a block of its own.
 */
#ifndef RUBATO_COMMON_LOG_THREAD_H
#define RUBATO_COMMON_LOG_THREAD_H

#include "common/log/clock.h"
#include "common/log/seat.h"
#include "common/log/system.h"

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

/* The rest of a thread's state: a dlopened library gets little static thread-local storage. */
struct log_annex {
	struct log_definitions defined;
	struct rubato_log_progress summed;
	u64 birth; /* of the process that took the seat */
	u64 serial; /* of the log that the buffer is in */
	u64 checkpoint_ns, renewed_ns, verified_ns, verified_after_pause_ns;
	u64 wary_until_ns;
	u32 changes; /* the family's, as last seen */
	u32 verifications;
	u32 restorations; /* of the guard */
	struct log_task task;
	pid_t pid;
	bool in_file; /* not in a stream's memory */
};

#define LOG_NO_GENERATION (~0ULL)

struct log_thread {
	u64 generation; /* the process's, if the buffer may be used */
	struct rubato_log_block *block; /* NULL if the thread has no buffer */
	struct log_seat *seat;
	struct log_annex *annex; /* if it has a seat */
	u32 capacity; /* for records */
	u32 stamp; /* of the last message */
	u64 base_ns; /* what stamps count from */
	struct log_clock clock;
	u64 refused_in; /* the generation in which it got no seat or buffer */
	u32 retry_in; /* messages until it asks again */
	bool busy;
	bool faulted; /* `block` is now private memory, and what was put there is in no file */
};

extern __thread struct log_thread log_thread LOG_TLS_MODEL __attribute__((visibility("hidden")));

/* All zero in the child of a fork. */
struct log_self {
	/* Changes with the log and its file, so one comparison tells a thread if it may go on. */
	u64 generation;
	u64 birth;
	u64 missed; /* messages that found no log open, for the next one to count */
	pid_t pid; /* 0 after a bare clone() */
};

extern struct log_self *log_self __attribute__((visibility("hidden")));

int log_self_setup(void);
u64 log_self_generation(void);
void log_self_next_generation(void);
bool log_self_is_borrowed(void);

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

/* Whether the caller is the thread that took the seat. */
bool log_thread_is_seated(void);

/* Sees that the thread has a seat of its own. -EPERM for a borrower. */
int log_thread_seat(void);

/* For a thread that is ending. */
void log_thread_unseat(void);

void log_thread_drop_buffer(void);

/* For the guard: false if the address is not in the thread's buffer. */
bool log_thread_absorb_fault(const void *address);

/* Buffers need not start on a page. */
struct rubato_log_block *log_block_map(int fd, u64 offset, u32 size);
void log_block_unmap(struct rubato_log_block *block, u32 size);

#endif
