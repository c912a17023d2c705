// SPDX-License-Identifier: GPL-2.0-only
/* Fast probes for the scheduler and the lives of tasks. */
#include <linux/mm.h>
#include <linux/sched/signal.h>
#include <trace/events/sched.h>

#include "kmod/probes/probe.h"

/* One bit for each state that /proc can show, none for running, and the next for preempted. */
static __always_inline u16 reported_state(bool preempted, unsigned int state,
					  const struct task_struct *task)
{
	if (preempted)
		return TASK_REPORT_MAX;
	return 1U << __task_state_index(state, task->exit_state) >> 1;
}

static void on_switch(void *event, bool preempted, struct task_struct *prev,
		      struct task_struct *next, unsigned int prev_state)
{
	rubato_event_emit(event, next, true, rubato_sched_switch, .prev_pid = prev->pid,
			  .prev_prio = prev->prio,
			  .prev_state = reported_state(preempted, prev_state, prev),
			  .next_pid = next->pid, .next_prio = next->prio);
}

static void on_wake(void *event, struct task_struct *task)
{
	rubato_event_emit(event, task, false, rubato_sched_wake, .pid = task->pid,
			  .prio = task->prio, .target_cpu = task_cpu(task));
}

/* A softirq counts only while it is served, and not where a task has merely disabled them. */
static __always_inline u8 waker_context(void)
{
	if (likely(in_task()))
		return RUBATO_WAKER_TASK;
	if (in_nmi())
		return RUBATO_WAKER_NMI;
	return in_hardirq() ? RUBATO_WAKER_HARDIRQ : RUBATO_WAKER_SOFTIRQ;
}

/* Only this event is always in the waker's context: sched_wakeup may come in the target's IPI. */
static void on_waking(void *event, struct task_struct *task)
{
	rubato_event_emit(event, task, false, rubato_sched_waking, .pid = task->pid,
			  .prio = task->prio, .target_cpu = task_cpu(task),
			  .waker_context = waker_context());
}

static void on_migrate(void *event, struct task_struct *task, int dest_cpu)
{
	rubato_event_emit(event, task, false, rubato_sched_migrate_task, .pid = task->pid,
			  .prio = task->prio, .orig_cpu = task_cpu(task), .dest_cpu = dest_cpu);
}

static void on_fork(void *event, struct task_struct *parent, struct task_struct *child)
{
	struct rubato_sched_process_fork fork = { parent->pid, child->pid };

	rubato_event_write(event, &fork, sizeof(fork), child, false);
}

static void on_bare_exit(void *event, struct task_struct *task)
{
	struct rubato_sched_bare_exit exit = { task->pid, task->prio };

	rubato_event_write(event, &exit, sizeof(exit), NULL, false);
}

static void on_bare_group_exit(void *event, struct task_struct *task, bool group_dead)
{
	on_bare_exit(event, task);
}

/* As in wait(2), the status of a process that ends as a whole stands for each of its threads. */
static void on_exit(void *event, struct task_struct *task)
{
	const struct signal_struct *group = task->signal;
	struct rubato_sched_process_exit exit = { task->pid, task->prio, task->exit_code };

	if (READ_ONCE(group->flags) & SIGNAL_GROUP_EXIT)
		exit.exit_code = READ_ONCE(group->group_exit_code);
	rubato_event_write(event, &exit, sizeof(exit), NULL, false);
}

static void on_group_exit(void *event, struct task_struct *task, bool group_dead)
{
	on_exit(event, task);
}

const struct rubato_probe rubato_sched_probes[] = {
	RUBATO_PROBE(sched_switch, on_switch),
	RUBATO_PROBE(sched_waking, on_wake),
	RUBATO_PROBE_REVISION(sched_waking, on_waking, 1),
	RUBATO_PROBE(sched_wakeup, on_wake),
	RUBATO_PROBE(sched_wakeup_new, on_wake),
	RUBATO_PROBE(sched_migrate_task, on_migrate),
	RUBATO_PROBE(sched_process_fork, on_fork),
	RUBATO_PROBE_EITHER(sched_process_exit, on_bare_exit, on_bare_group_exit),
	RUBATO_PROBE_EITHER(sched_process_exit, on_exit, on_group_exit, 1),
	{},
};
