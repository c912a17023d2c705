// SPDX-License-Identifier: GPL-2.0-only
/* Process trees that tasks are selected by: a bit for each pid, set or cleared at its fork. */
#include <linux/mm.h>
#include <linux/slab.h>
#include <trace/events/sched.h>

#include "kmod/core/tracepoint.h"
#include "kmod/rules/follow.h"

static void on_fork(void *data, struct task_struct *parent, struct task_struct *child)
{
	struct rubato_trace *trace = data;
	bool followed = test_bit(parent->tgid, trace->followed);

	if (test_bit(child->tgid, trace->followed) != followed)
		assign_bit(child->tgid, trace->followed, followed);
}

static const struct rubato_probe fork_probe = RUBATO_PROBE(sched_process_fork, on_fork);

static int start_following(struct rubato_trace *trace)
{
	int error;

	trace->followed = kvcalloc(BITS_TO_LONGS(PID_MAX_LIMIT), sizeof(long), GFP_KERNEL);
	if (!trace->followed)
		return -ENOMEM;
	error = rubato_probe_attach(&fork_probe, trace);
	if (error) {
		kvfree(trace->followed);
		trace->followed = NULL;
	}
	trace->watches_forks = !error;
	return error;
}

int rubato_follow(struct rubato_trace *trace, pid_t pid)
{
	struct task_struct *task;
	int error = 0;

	if (trace->description.state != RUBATO_STATE_NEW)
		return -EBUSY;
	if (!trace->followed)
		error = start_following(trace);
	if (error)
		return error;

	rcu_read_lock();
	task = pid_task(find_vpid(pid), PIDTYPE_PID);
	if (task)
		set_bit(task->tgid, trace->followed);
	rcu_read_unlock();
	return task ? 0 : -ESRCH;
}

void rubato_follow_stop(struct rubato_trace *trace)
{
	if (trace->watches_forks)
		rubato_probe_detach(&fork_probe, trace);
	trace->watches_forks = false;
}

void rubato_follow_free(struct rubato_trace *trace)
{
	kvfree(trace->followed);
}
