/* SPDX-License-Identifier: MIT */
/* What a stretch of a task's time can go to. */
#ifndef RUBATO_PATH_CAUSE_H
#define RUBATO_PATH_CAUSE_H

#include "consumer/model/intervals.h"

enum cause {
	CAUSE_UNSEEN, /* the trace does not show the task */
	CAUSE_BLOCKED, /* for nothing that the trace shows */
	CAUSE_RUNNING,
	CAUSE_SLEEPING,
	CAUSE_LOCK,
	CAUSE_RUNNABLE,
	CAUSE_INTERRUPT,
	CAUSE_QUOTA,
	CAUSE_IDLE,
	CAUSE_FREQUENCY,
	CAUSE_THERMAL,
	CAUSE_STEAL,
	CAUSE_RECLAIM,
	CAUSE_FAULT,
	CAUSE_SWAP,
	CAUSE_MEMORY_LIMIT,
	CAUSE_OOM,
	CAUSE_BLOCK,
	CAUSE_IO_LIMIT,
	CAUSE_DIRTY,
	CAUSE_NETWORK,
	CAUSE_GPU,
	CAUSE_STOPPED,
	CAUSES
};

struct cause_words {
	const char *word; /* in JSON */
	const char *state; /* goes on from "the task was" */
	const char *advice; /* sentences */
};

extern const struct cause_words cause_words[CAUSES];

/* CAUSE_RUNNING for none. */
enum cause cause_of_reason(enum reason reason);
/* By the wait alone: without its waker, or what had its CPU. */
enum cause cause_of_wait(const struct wait *wait);

/* Of running under a cap, which may be NULL. */
static inline enum cause cause_of_cap(const struct heat_cap *heat)
{
	return heat ? CAUSE_THERMAL : CAUSE_FREQUENCY;
}

/* Nothing held the task up. */
static inline bool cause_is_own(enum cause cause)
{
	return cause == CAUSE_RUNNING || cause == CAUSE_SLEEPING;
}

#endif
