/* SPDX-License-Identifier: GPL-2.0-only */
/* Walks the current kernel stack, and remembers enough to do without the ORC unwinder next time. */
#ifndef RUBATO_KMOD_FRAME_SIZES_H
#define RUBATO_KMOD_FRAME_SIZES_H

#include <linux/ptrace.h>
#include <linux/stacktrace.h>

struct rubato_frame_sizes;

#ifdef CONFIG_UNWINDER_ORC
int rubato_frame_sizes_new(struct rubato_frame_sizes **sizes);
void rubato_frame_sizes_free(struct rubato_frame_sizes *sizes);

/* As stack_trace_save(), but it may start at `regs`, if there are any. In any context. */
unsigned int rubato_frame_sizes_walk(struct rubato_frame_sizes *sizes, struct pt_regs *regs,
				     unsigned long *frames, unsigned int capacity);
/* The same for another task that can neither run nor end meanwhile. */
unsigned int rubato_frame_sizes_walk_next(struct rubato_frame_sizes *sizes,
					  struct task_struct *task, unsigned long *frames,
					  unsigned int capacity);
#else
static inline int rubato_frame_sizes_new(struct rubato_frame_sizes **sizes)
{
	return 0;
}

static inline void rubato_frame_sizes_free(struct rubato_frame_sizes *sizes)
{
}

static __always_inline unsigned int rubato_frame_sizes_walk(struct rubato_frame_sizes *sizes,
							    struct pt_regs *regs,
							    unsigned long *frames,
							    unsigned int capacity)
{
	return stack_trace_save(frames, capacity, 0);
}
#endif

#endif
