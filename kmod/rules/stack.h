/* SPDX-License-Identifier: GPL-2.0-only */
/* Attaches a task's kernel and user stacks to an event. */
#ifndef RUBATO_KMOD_STACK_H
#define RUBATO_KMOD_STACK_H

#include "common/bridge.h"
#include "kmod/core/event.h"

#define RUBATO_STACK_RECORDS 3

/* A trace's. */
struct rubato_stacks {
	struct rubato_scratch scratch;
	struct rubato_frame_sizes *frame_sizes;
	/* These are set once the trace's owner has asked. */
	struct pid_namespace *namespace;
	struct rubato_copies *copies;
	struct rubato_known *known;
};

/* With trace->lock held. */
int rubato_stacks_prepare(struct rubato_trace *trace);
int rubato_stacks_enable_origins(struct rubato_trace *trace);
/* Once every probe has returned. */
void rubato_stacks_free(struct rubato_trace *trace);

/*
 * Adds the records for each stack that `flags` asks for and that is not empty; returns how many.
 * `regs` says where the event really happened, if that is known. Preemption must be off from here
 * to rubato_stacks_done(), which is due once the records are written.
 */
unsigned int rubato_stacks_take(struct rubato_trace *trace, u32 flags, struct pt_regs *regs,
				struct rubato_record *records);
void rubato_stacks_done(struct rubato_trace *trace);

/* If not, all that it did there can be seen. Pairs with the scheduler's release of the task. */
static inline bool rubato_task_is_on_cpu(const struct task_struct *task)
{
#ifdef CONFIG_SMP
	return smp_load_acquire(&task->on_cpu);
#else
	return task == current;
#endif
}

static inline unsigned long rubato_task_switches(const struct task_struct *task)
{
	return READ_ONCE(task->nvcsw) + READ_ONCE(task->nivcsw);
}

/*
 * Writes the record with the stacks of another task, which is off the CPU, into the ring of `cpu`.
 * It applies no rule, and sleeps. The caller holds the task and the hotplug lock, and the CPU is online.
 * EAGAIN: the task has run since it had `switches`. ENOSPC: the queue of copies must be read first.
 * ENODEV: the trace is not running on that CPU. An event that the ring drops is no error.
 */
int rubato_stacks_write_for(struct rubato_trace *trace, unsigned int cpu,
			    const struct rubato_record *record, struct task_struct *task,
			    unsigned long switches);

int rubato_stack_name_address(const struct rubato_name_address *request);

#endif
