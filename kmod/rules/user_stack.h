/* SPDX-License-Identifier: GPL-2.0-only */
/* Where a task stands in its program, and the walk by frame pointers from there. */
#ifndef RUBATO_KMOD_USER_STACK_H
#define RUBATO_KMOD_USER_STACK_H

#include <linux/sched.h>

#include "kmod/rules/frames.h"

/* The task's memory must be the current one. */
struct rubato_user {
	struct task_struct *task;
	struct pt_regs *regs;
	unsigned long ip;
	unsigned long sp;
	unsigned long frame_pointer;
	unsigned long link; /* 0 where there is no such register */
	u16 machine; /* EM_NONE if its stacks cannot be unwound */
	u8 word; /* the size of its registers */
	bool at_entry; /* of a function */
};

/* Returns false if the task runs no program. */
bool rubato_user_init(struct rubato_user *user, struct task_struct *task, struct pt_regs *regs);

/* Sets those that the machine has, by their numbers in DWARF. */
void rubato_user_registers(const struct rubato_user *user, u64 *registers);

/* A call whose return a uretprobe awaits. */
struct rubato_user_call {
	unsigned long stack;
	unsigned long address; /* that the trampoline's has replaced */
	const struct return_instance *next;
	unsigned int count;
};

/* From a zeroed `call` on, gives up to RUBATO_COPY_RETURNS of them, the innermost first. */
bool rubato_user_next_call(const struct rubato_user *user, struct rubato_user_call *call);

void rubato_user_walk(const struct rubato_user *user, struct rubato_frames *frames);

#endif
