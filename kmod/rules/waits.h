/* SPDX-License-Identifier: GPL-2.0-only */
/* The stacks of long waits. common/waits.h says what they are for. */
#ifndef RUBATO_KMOD_WAITS_H
#define RUBATO_KMOD_WAITS_H

#include "kmod/rules/wait_table.h"

/* A trace's. */
struct rubato_waits {
	struct rubato_trace *trace;
	struct rubato_event waiter; /* either has the id 0 if it is left out */
	struct rubato_event waker;
	struct rubato_comeback __percpu *comebacks;
	bool attached;
	struct rubato_wait_table table;
};

#ifdef RUBATO_HAS_UNWIND
/* With trace->lock held. */
int rubato_waits_enable(struct rubato_trace *trace, const struct rubato_enable_waits *request);
int rubato_waits_sweep(struct rubato_trace *trace, struct rubato_sweep_waits *request);

/* Whether the trace tells of this task's waits at all. With preemption off. */
bool rubato_waits_concern(struct rubato_trace *trace, const struct task_struct *task);

/* As in struct rubato_part. */
bool rubato_waits_use_id(const struct rubato_trace *trace, u32 id);
void rubato_waits_resumed(struct rubato_trace *trace);
void rubato_waits_stop(struct rubato_trace *trace);
void rubato_waits_free(struct rubato_trace *trace);
#else
#define rubato_waits_use_id NULL

static inline void rubato_waits_resumed(struct rubato_trace *trace)
{
}

static inline void rubato_waits_stop(struct rubato_trace *trace)
{
}

static inline void rubato_waits_free(struct rubato_trace *trace)
{
}
#endif

#endif
