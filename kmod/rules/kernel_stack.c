// SPDX-License-Identifier: GPL-2.0-only
#include <linux/module.h>
#include <linux/stacktrace.h>

#include "kmod/rules/kernel_stack.h"
#include "kmod/rules/task_walk.h"

/* A kprobe that ftrace calls returns to just past the address in its registers. */
#define PATCH_SITE 8

static void keep(struct rubato_kernel_walk *walk, unsigned int first, unsigned int count)
{
	count = min_t(unsigned int, count - first, RUBATO_STACK_DEPTH);
	for (unsigned int i = 0; i < count; i++)
		walk->frames.frames[i] = walk->walked[first + i];
	walk->frames.count = count;
}

void rubato_kernel_walk(struct rubato_frame_sizes *sizes, struct pt_regs *regs,
			struct rubato_kernel_walk *walk)
{
	unsigned long *walked = walk->walked;
	unsigned int count, first = 0;

	walk->frames.count = 0;
	if (regs && user_mode(regs))
		return;
	count = rubato_frame_sizes_walk(sizes, regs, walked, ARRAY_SIZE(walk->walked));

	/* What lies below the event's own place is the way from there to here. */
	while (regs && first < count && walked[first] - instruction_pointer(regs) > PATCH_SITE)
		first++;
	if (regs && first < count)
		walked[first] = instruction_pointer(regs);
	else
		first = 0;
	while (first < count && within_module(walked[first], THIS_MODULE))
		first++;
	keep(walk, first, count);
}

#ifdef RUBATO_HAS_UNWIND
void rubato_kernel_walk_task(struct task_struct *task, struct rubato_kernel_walk *walk)
{
	keep(walk, 0, rubato_task_walk(task, walk->walked, RUBATO_STACK_DEPTH));
}

void rubato_kernel_walk_next(struct rubato_frame_sizes *sizes, struct task_struct *next,
			     struct rubato_kernel_walk *walk)
{
#ifdef CONFIG_UNWINDER_ORC
	keep(walk, 0, rubato_frame_sizes_walk_next(sizes, next, walk->walked, RUBATO_STACK_DEPTH));
#else
	rubato_kernel_walk_task(next, walk);
#endif
}
#endif
