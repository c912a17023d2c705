// SPDX-License-Identifier: GPL-2.0-only
/* Takes the stacks of the tasks whose long wait still lasts, without waking them. */
#include <linux/cpu.h>
#include <linux/pid_namespace.h>
#include <linux/sched/task.h>

#include "common/payload.h"
#include "kmod/rules/match.h"
#include "kmod/rules/stack.h"
#include "kmod/rules/waits.h"

/* For one request, which holds up hotplug and the trace's other requests. */
#define TASKS_AT_ONCE 64

/* Returns the first task from that tid on, held, and sets the tid to its own. */
static struct task_struct *next_task_from(pid_t *tid)
{
	struct task_struct *task = NULL;
	struct pid *pid;

	rcu_read_lock();
	for (; (pid = find_ge_pid(*tid, &init_pid_ns)); ++*tid) {
		*tid = pid_nr(pid);
		task = get_pid_task(pid, PIDTYPE_PID);
		if (task)
			break;
	}
	rcu_read_unlock();
	return task;
}

static bool waits_long(struct rubato_wait_table *table, struct task_struct *task)
{
	const struct rubato_wait *wait = rubato_wait_of(table, task);

	if (rubato_task_is_on_cpu(task) || READ_ONCE(task->exit_state))
		return false;
	if (task_is_running(task))
		return rubato_stretch_is_long(table, wait, task, rubato_wait_clock(table));
	/* Hundreds of these are merely waiting for work. */
	if ((task->flags & PF_KTHREAD) && !rubato_task_is_blocked(task))
		return false;
	return rubato_sleep_is_long(table, wait, task, rubato_wait_clock(table));
}

static bool is_wanted(struct rubato_waits *waits, struct task_struct *task,
		      const struct rubato_record *record)
{
	const struct rubato_subject subject = { record->data, record->size, .other = task };
	bool wanted;

	preempt_disable();
	wanted = waits_long(&waits->table, task) && rubato_waits_concern(waits->trace, task) &&
		 rubato_match(waits->waiter.filter, &subject, NULL);
	preempt_enable();
	return wanted;
}

static bool is_traced(const struct rubato_trace *trace, unsigned int cpu)
{
	return rubato_trace_ring(trace, cpu, RUBATO_CHANNEL_EVENTS);
}

/* The caller's own if it can be: another may be taken up by a real-time task. */
static int choose_cpu(const struct rubato_trace *trace)
{
	unsigned int cpu;

	for_each_cpu_wrap(cpu, cpu_online_mask,
			  raw_smp_processor_id()) if (is_traced(trace, cpu)) return cpu;
	return -ENODEV;
}

/* Returns false if the task has to be tried again, once the queue of copies has been read. */
static bool sweep_task(struct rubato_waits *waits, unsigned int cpu, struct task_struct *task,
		       u32 *room)
{
	const struct rubato_wait_stack payload = { .pid = task->pid, .waiting = true };
	const struct rubato_record record = { waits->waiter.id, sizeof(payload), &payload };
	struct rubato_cpu_ring *ring = rubato_trace_ring(waits->trace, cpu, RUBATO_CHANNEL_EVENTS);
	u32 head = READ_ONCE(ring->ring.state.head);
	unsigned long switches = rubato_task_switches(task);
	int error;

	/* The wait that is judged is the one that was counted. */
	smp_rmb();
	if (!is_traced(waits->trace, task_cpu(task)) || !is_wanted(waits, task, &record))
		return true;
	/* A task that has run meanwhile has told of its wait itself. */
	error = rubato_stacks_write_for(waits->trace, cpu, &record, task, switches);
	*room -= min(*room, READ_ONCE(ring->ring.state.head) - head);
	return error != -ENOSPC;
}

static void sweep_some(struct rubato_waits *waits, unsigned int cpu,
		       struct rubato_sweep_waits *request)
{
	for (int i = 0; i < TASKS_AT_ONCE && request->room; i++) {
		struct task_struct *task = next_task_from(&request->next);
		bool done;

		if (!task) {
			request->next = 0;
			return;
		}
		done = sweep_task(waits, cpu, task, &request->room);
		put_task_struct(task);
		if (!done)
			return;
		request->next++;
	}
}

int rubato_waits_sweep(struct rubato_trace *trace, struct rubato_sweep_waits *request)
{
	int cpu;

	if (request->next < 1 || request->next > PID_MAX_LIMIT)
		return -EINVAL;
	if (!trace->waits || !trace->waits->waiter.id)
		return -ENOENT;
	if (trace->description.state != RUBATO_STATE_RUNNING)
		return -EBUSY;
	cpus_read_lock();
	cpu = choose_cpu(trace);
	if (cpu >= 0)
		sweep_some(trace->waits, cpu, request);
	else
		request->next = 0;
	cpus_read_unlock();
	return 0;
}
