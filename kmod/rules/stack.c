// SPDX-License-Identifier: GPL-2.0-only
#include <linux/kallsyms.h>
#include <linux/kthread.h>
#include <linux/pid_namespace.h>
#include <linux/sched/mm.h>
#include <linux/sched/task_stack.h>
#include <linux/slab.h>
#include <linux/stacktrace.h>
#include <linux/uaccess.h>

#include "common/rules.h"
#include "kmod/rules/kernel_stack.h"
#include "kmod/rules/known_stacks.h"
#include "kmod/rules/stack.h"
#include "kmod/rules/stack_copies.h"

struct stack_room {
	struct rubato_kernel_walk kernel;
	struct rubato_frames user;
	struct rubato_stack_origin origin;
};

int rubato_stacks_prepare(struct rubato_trace *trace)
{
	struct rubato_stacks *stacks;
	int error;

	if (trace->stacks)
		return 0;
	stacks = kzalloc(sizeof(*stacks), GFP_KERNEL);
	if (!stacks)
		return -ENOMEM;
	error = rubato_scratch_alloc(&stacks->scratch, sizeof(struct stack_room));
	if (!error)
		error = rubato_frame_sizes_new(&stacks->frame_sizes);
	if (error) {
		rubato_scratch_free(&stacks->scratch);
		kfree(stacks);
		return error;
	}
	/* Pairs with the hooks of stack_copies.c, which take no lock. */
	smp_store_release(&trace->stacks, stacks);
	return 0;
}

int rubato_stacks_enable_origins(struct rubato_trace *trace)
{
	struct pid_namespace *new = task_active_pid_ns(current), *old;
	int error = rubato_stacks_prepare(trace);

	if (error)
		return error;
	old = trace->stacks->namespace;
	if (old == new)
		return 0;
	WRITE_ONCE(trace->stacks->namespace, get_pid_ns(new));
	if (old) {
		synchronize_rcu();
		put_pid_ns(old);
	}
	return 0;
}

void rubato_stacks_free(struct rubato_trace *trace)
{
	struct rubato_stacks *stacks = trace->stacks;

	if (!stacks)
		return;
	rubato_known_free(stacks->known);
	rubato_copies_free(stacks->copies);
	if (stacks->namespace)
		put_pid_ns(stacks->namespace);
	rubato_frame_sizes_free(stacks->frame_sizes);
	rubato_scratch_free(&stacks->scratch);
	kfree(stacks);
}

static unsigned int add_frames(struct rubato_record *record, u32 id, const void *frames)
{
	const struct rubato_stack_record *stack = frames;

	*record = (struct rubato_record){ id, struct_size(stack, frames, stack->count), stack };
	return stack->count != 0;
}

static pid_t pid_in(struct pid_namespace *namespace, struct task_struct *task)
{
	return namespace->level ? task_tgid_nr_ns(task, namespace) : task->tgid;
}

static unsigned int add_user_stack(struct rubato_trace *trace, struct stack_room *room,
				   const struct rubato_user *user, struct rubato_record *records)
{
	struct pid_namespace *namespace = READ_ONCE(trace->stacks->namespace);
	struct rubato_stack_origin *origin = &room->origin;
	const void *frames;

	*origin = (struct rubato_stack_origin){ RUBATO_STACK_NOT_UNWOUND, user->task->tgid };
	if (namespace)
		origin->local_pid = pid_in(namespace, user->task);
	frames = rubato_known_find(trace->stacks, user, origin);
	if (!frames) {
		/* Without a pid the recorder cannot tell what the process has mapped. */
		if (origin->local_pid)
			origin->ticket = rubato_copies_add(trace, user, origin->local_pid);
		rubato_user_walk(user, &room->user);
		frames = &room->user;
	}
	add_frames(records, RUBATO_ID_USER_STACK, frames);
	if (!namespace)
		return 1;
	records[1] = (struct rubato_record){ RUBATO_ID_STACK_ORIGIN, sizeof(*origin), origin };
	return 2;
}

unsigned int rubato_stacks_take(struct rubato_trace *trace, u32 flags, struct pt_regs *regs,
				struct rubato_record *records)
{
	struct stack_room *room = rubato_scratch_get(&trace->stacks->scratch);
	struct rubato_user user;
	unsigned int count = 0;

	if (!room)
		return 0;
	if (flags & RUBATO_RULE_KERNEL_STACK) {
		rubato_kernel_walk(trace->stacks->frame_sizes, regs, &room->kernel);
		count += add_frames(records, RUBATO_ID_KERNEL_STACK, &room->kernel.frames);
	}
	if ((flags & RUBATO_RULE_USER_STACK) &&
	    rubato_user_init(&user, current, task_pt_regs(current))) {
		user.at_entry = flags & RUBATO_RULE_AT_ENTRY;
		count += add_user_stack(trace, room, &user, records + count);
	}
	return count;
}

void rubato_stacks_done(struct rubato_trace *trace)
{
	rubato_scratch_put(&trace->stacks->scratch);
}

#ifdef RUBATO_HAS_UNWIND
/* Another task's stacks */

struct errand {
	struct work_struct work;
	struct rubato_trace *trace;
	const struct rubato_record *record;
	struct task_struct *task;
	unsigned long switches;
	struct mm_struct *mm;
	int result;
};

static int write_for(const struct errand *errand, struct stack_room *room)
{
	struct rubato_record records[1 + RUBATO_STACK_RECORDS] = { *errand->record };
	struct rubato_cpu_ring *ring = __this_cpu_read(errand->trace->cpus->active);
	struct task_struct *task = errand->task;
	struct rubato_user user;
	unsigned int count = 1;
	struct pt_regs regs;

	if (!ring)
		return -ENODEV;
	if (errand->mm && rubato_copies_are_crowded(errand->trace->stacks))
		return -ENOSPC;
	if (READ_ONCE(task->exit_state))
		return -EAGAIN;
	/* As in a sequence lock: the count, the flag, the stacks, the flag and the count. */
	smp_rmb();
	if (rubato_task_is_on_cpu(task))
		return -EAGAIN;
	rubato_kernel_walk_task(task, &room->kernel);
	count += add_frames(&records[count], RUBATO_ID_KERNEL_STACK, &room->kernel.frames);
	/* A task that ends takes its kernel stack with it. */
	if (errand->mm && !copy_from_kernel_nofault(&regs, task_pt_regs(task), sizeof(regs)) &&
	    rubato_user_init(&user, task, &regs))
		count += add_user_stack(errand->trace, room, &user, &records[count]);
	smp_rmb();
	if (rubato_task_is_on_cpu(task))
		return -EAGAIN;
	if (rubato_task_switches(task) != errand->switches)
		return -EAGAIN;
	if (errand->mm && READ_ONCE(task->mm) != errand->mm)
		return -EAGAIN;
	rubato_records_write(ring, records, count, task, false);
	return 0;
}

/* A kernel thread can borrow the task's memory, and read it with no lock that the task may hold. */
static void run_errand(struct work_struct *work)
{
	struct errand *errand = container_of(work, struct errand, work);
	struct stack_room *room;

	if (errand->mm)
		kthread_use_mm(errand->mm);
	preempt_disable();
	room = rubato_scratch_get(&errand->trace->stacks->scratch);
	errand->result = room ? write_for(errand, room) : -EAGAIN;
	rubato_stacks_done(errand->trace);
	preempt_enable();
	if (errand->mm)
		kthread_unuse_mm(errand->mm);
}

int rubato_stacks_write_for(struct rubato_trace *trace, unsigned int cpu,
			    const struct rubato_record *record, struct task_struct *task,
			    unsigned long switches)
{
	struct errand errand = {
		.trace = trace, .record = record, .task = task, .switches = switches
	};

	errand.mm = get_task_mm(task);
	INIT_WORK_ONSTACK(&errand.work, run_errand);
	schedule_work_on(cpu, &errand.work);
	flush_work(&errand.work);
	destroy_work_on_stack(&errand.work);
	if (errand.mm)
		mmput(errand.mm);
	return errand.result;
}
#endif

int rubato_stack_name_address(const struct rubato_name_address *request)
{
	char *text = kmalloc(KSYM_SYMBOL_LEN, GFP_KERNEL);
	int error = 0;

	if (!text)
		return -ENOMEM;
	sprint_symbol(text, request->address);
	if (strlen(text) >= RUBATO_SYMBOL_TEXT_SIZE)
		error = -ENAMETOOLONG;
	else if (copy_to_user(u64_to_user_ptr(request->text), text, strlen(text) + 1))
		error = -EFAULT;
	kfree(text);
	return error;
}
