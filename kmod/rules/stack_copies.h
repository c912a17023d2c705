/* SPDX-License-Identifier: GPL-2.0-only */
/* Copies of user stacks, on their way to the recorder. common/unwind.h says what they are for. */
#ifndef RUBATO_KMOD_STACK_COPIES_H
#define RUBATO_KMOD_STACK_COPIES_H

#include "common/unwind.h"
#include "kmod/rules/stack.h"
#include "kmod/rules/user_stack.h"

#ifdef RUBATO_HAS_UNWIND
/* With trace->lock held. Returns a descriptor. */
int rubato_copies_open(struct rubato_trace *trace, u32 queue_size);
void rubato_copies_free(struct rubato_copies *copies);

/* As in struct rubato_part. */
void rubato_copies_cpu_returned(struct rubato_trace *trace, unsigned int cpu);
void rubato_copies_catch_up(struct rubato_trace *trace);

/* These are about this CPU's queue, with preemption off. The first returns the ticket, or 0. */
u32 rubato_copies_add(struct rubato_trace *trace, const struct rubato_user *user, pid_t local_pid);
bool rubato_copies_are_crowded(const struct rubato_stacks *stacks);
#else
static inline void rubato_copies_free(struct rubato_copies *copies)
{
}

#define rubato_copies_cpu_returned NULL

static inline void rubato_copies_catch_up(struct rubato_trace *trace)
{
}

static inline u32 rubato_copies_add(struct rubato_trace *trace, const struct rubato_user *user,
				    pid_t local_pid)
{
	return 0;
}

static inline bool rubato_copies_are_crowded(const struct rubato_stacks *stacks)
{
	return false;
}
#endif

#endif
