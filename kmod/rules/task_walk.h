/* SPDX-License-Identifier: GPL-2.0-only */
/* Walks the kernel stack of a task that is off the CPU, by whatever this kernel gives a module. */
#ifndef RUBATO_KMOD_TASK_WALK_H
#define RUBATO_KMOD_TASK_WALK_H

#include <linux/sched/task_stack.h>
#include <linux/stacktrace.h>

/*
 * Each returns how many frames it found. Preemption must have been off since the task was last seen
 * alive: a stack is freed a grace period after its task has ended. If the task has run meanwhile,
 * the frames mean nothing.
 */
#if defined(CONFIG_X86)
#include <asm/unwind.h>

static inline unsigned int rubato_task_walk(struct task_struct *task, unsigned long *frames,
					    unsigned int capacity)
{
	struct unwind_state state;
	unsigned int count = 0;

	unwind_start(&state, task, NULL, NULL);
	for (; count < capacity && !unwind_done(&state); unwind_next_frame(&state)) {
		frames[count] = unwind_get_return_address(&state);
		if (!frames[count])
			break;
		count++;
	}
	return count;
}
#elif defined(HAVE_stack_trace_save_tsk)
static inline unsigned int rubato_task_walk(struct task_struct *task, unsigned long *frames,
					    unsigned int capacity)
{
	return stack_trace_save_tsk(task, frames, capacity, 0);
}
#elif defined(CONFIG_ARM64)
/* Every frame has a record of the caller's frame and the return address, which may be signed. */
static inline unsigned int rubato_task_walk(struct task_struct *task, unsigned long *frames,
					    unsigned int capacity)
{
	unsigned long floor = (unsigned long)READ_ONCE(task->stack), frame = thread_saved_fp(task);
	/* The last record is among the registers there, and is empty. */
	unsigned long top = floor + THREAD_SIZE - sizeof(struct pt_regs);
	unsigned int count = 0;

	while (count < capacity && frame >= floor && frame < top && IS_ALIGNED(frame, 8)) {
		const unsigned long *record = (const void *)frame;

		frames[count++] = READ_ONCE_NOCHECK(record[1]) | GENMASK(63, VA_BITS_MIN);
		floor = frame + 1;
		frame = READ_ONCE_NOCHECK(record[0]);
	}
	return count;
}
#else
static inline unsigned int rubato_task_walk(struct task_struct *task, unsigned long *frames,
					    unsigned int capacity)
{
	return 0;
}
#endif

#endif
