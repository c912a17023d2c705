/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef RUBATO_KMOD_FOLLOW_H
#define RUBATO_KMOD_FOLLOW_H

#include <linux/sched.h>

#include "common/rules.h"
#include "kmod/core/trace.h"

/* With trace->lock held, or by the trace's last user. Wait between stopping and freeing. */
int rubato_follow(struct rubato_trace *trace, pid_t pid);
void rubato_follow_stop(struct rubato_trace *trace);
void rubato_follow_free(struct rubato_trace *trace);

static inline bool rubato_is_followed(const struct rubato_trace *trace,
				      const struct task_struct *task)
{
	/* A task that has been reaped has the tgid that it had. */
	return trace->followed && test_bit(task->tgid, trace->followed);
}

#endif
