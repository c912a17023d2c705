/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef RUBATO_KMOD_KERNEL_STACK_H
#define RUBATO_KMOD_KERNEL_STACK_H

#include <linux/sched.h>

#include "kmod/rules/frame_sizes.h"
#include "kmod/rules/frames.h"

/* Room for the frames between the event and the walk, which are left out. */
#define RUBATO_OWN_FRAMES 24

struct rubato_kernel_walk {
	unsigned long walked[RUBATO_OWN_FRAMES + RUBATO_STACK_DEPTH];
	struct rubato_frames frames;
};

/* The current stack, from the event's place on: that of `regs`, or else the probe's caller. */
void rubato_kernel_walk(struct rubato_frame_sizes *sizes, struct pt_regs *regs,
			struct rubato_kernel_walk *walk);
/* Of a task that is off the CPU. See task_walk.h. */
void rubato_kernel_walk_task(struct task_struct *task, struct rubato_kernel_walk *walk);
/* The same but faster, from sched_switch, for the task that is about to run. */
void rubato_kernel_walk_next(struct rubato_frame_sizes *sizes, struct task_struct *next,
			     struct rubato_kernel_walk *walk);

#endif
