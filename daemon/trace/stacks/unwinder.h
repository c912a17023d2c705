/* SPDX-License-Identifier: MIT */
/*
 * Unwinds the copies of user stacks that a trace's recorder makes, in a thread of its own, and
 * keeps the results. It sleeps while there are none. Any thread may ask.
 */
#ifndef RUBATO_STACKS_UNWINDER_H
#define RUBATO_STACKS_UNWINDER_H

#include "config.h"
#include "daemon/recorder/recorder.h"
#include "daemon/trace/names/processes.h"

struct unwinder;

struct unwinder_config {
	struct recorder *recorder;
	struct processes *processes;
	u32 queue_size;
	u64 ring_size; /* of the events of one CPU */
	u32 ring_count;
};

struct user_stack {
	u8 end;
	u32 count;
	u64 frames[RUBATO_USER_STACK_DEPTH];
};

#ifdef HAVE_DW
/* Gives NULL if the recorder makes no copies. The caller frees it even after a failure. */
int unwinder_new(const struct unwinder_config *config, struct unwinder **unwinder,
		 struct error *error);
void unwinder_free(struct unwinder *unwinder);

/* Unwinds that copy first, if it has not. Returns false if the result is no longer there. */
bool unwinder_get(struct unwinder *unwinder, u32 cpu, u32 ticket, struct user_stack *stack);
/* Nobody will ask for an earlier ticket of this CPU. */
void unwinder_drop_before(struct unwinder *unwinder, u32 cpu, u32 ticket);
/* Makes room in the recorder's queues. */
void unwinder_catch_up(struct unwinder *unwinder);
#else
static inline int unwinder_new(const struct unwinder_config *config, struct unwinder **unwinder,
			       struct error *error)
{
	return 0;
}

static inline void unwinder_free(struct unwinder *unwinder)
{
}

static inline bool unwinder_get(struct unwinder *unwinder, u32 cpu, u32 ticket,
				struct user_stack *stack)
{
	return false;
}

static inline void unwinder_drop_before(struct unwinder *unwinder, u32 cpu, u32 ticket)
{
}

static inline void unwinder_catch_up(struct unwinder *unwinder)
{
}
#endif

#endif
