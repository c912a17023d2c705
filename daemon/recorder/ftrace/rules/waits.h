/* SPDX-License-Identifier: MIT */
/*
 * The stacks of long waits and of their wakers: see common/waits.h. Perf cannot wait to see whether
 * a wait proves long, so it samples each task that leaves a CPU, and each waker. The samples of
 * short waits are dropped here, before they are unwound.
 */
#ifndef RUBATO_FTRACE_WAITS_H
#define RUBATO_FTRACE_WAITS_H

#include "daemon/recorder/ftrace/rules/ruler.h"

struct waits;

/* EOPNOTSUPP: the trace lacks sched_switch. */
int waits_new(struct ruler *ruler, u32 waiter_id, const struct waits_request *request,
	      struct waits **waits);
/* These three accept NULL. */
void waits_free(struct waits *waits);
struct tap *waits_tap(const struct waits *waits);
/* Events are missing, so nothing is known of any task's wait. */
void waits_forget(struct waits *waits);

void waits_reach(struct waits *waits, u64 time);
void waits_see_switch(struct waits *waits, u32 cpu, const struct packed_event *event);
void waits_see_waking(struct waits *waits, const struct packed_event *event);
void waits_see_birth(struct waits *waits, s32 tid);

/* As common/waits.h describes it. It takes the lock itself. */
int waits_sweep_tasks(struct waits *waits, struct rubato_sweep_waits *sweep);

#endif
