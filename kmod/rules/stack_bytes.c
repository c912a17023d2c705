// SPDX-License-Identifier: GPL-2.0-only
/* Copies as much of a user stack as is in use, without a lock and without a page fault. */
#include <linux/mm_types.h>
#include <linux/sizes.h>
#include <linux/uaccess.h>

#include "kmod/rules/stack_bytes.h"

/* An end that is further away belongs to another stack. */
#define STACK_SIZE_MAX SZ_64M
/* For a stack whose end is unknown, such as a coroutine's. */
#define UNKNOWN_SIZE SZ_32K
/* Below the stack pointer: unwind rules may name registers that an epilogue has just popped. */
#define RED_ZONE 128

/*
 * Where the task's own stack ends, or 0. A thread's C library keeps the thread's data just above
 * it, and tells the kernel of a word there. A child that the thread forks stays on that stack.
 */
static unsigned long own_end(const struct rubato_user *user, bool is_on_it)
{
	unsigned long thread = (unsigned long)user->task->clear_child_tid;
	unsigned long first = current->mm->start_stack;

	if (!is_on_it)
		return user->task->pid == user->task->tgid ? first : thread;
	if (thread - user->sp < min_t(unsigned long, first - user->sp, STACK_SIZE_MAX))
		return thread;
	return first - user->sp < STACK_SIZE_MAX ? first : 0;
}

/* With `sparse` it passes over what is not in memory; otherwise that ends the part. */
static u8 *copy_part(struct rubato_copy_part *part, u8 *to, unsigned long start, unsigned long end,
		     bool sparse)
{
	unsigned long at;

	start = ALIGN_DOWN(start, sizeof(u64));
	end = min(ALIGN(end, sizeof(u64)),
		  ALIGN_DOWN(start, RUBATO_COPY_BLOCK) + RUBATO_COPY_PART_MAX);
	if (end <= start)
		return to;
	at = start;
	if (sparse && !copy_from_user_nofault(to, (const void __user *)start, end - start))
		at = end;
	for (unsigned int block = 0; at < end; block++) {
		unsigned long size = min(end - at, RUBATO_COPY_BLOCK - at % RUBATO_COPY_BLOCK);

		if (copy_from_user_nofault(to + (at - start), (const void __user *)at, size)) {
			if (!sparse && block)
				break;
			memset(to + (at - start), 0, size);
			part->holes |= BIT_ULL(block);
		}
		at += size;
	}
	part->address = start;
	part->size = at - start;
	return to + part->size;
}

static u8 *copy_returns(const struct rubato_user *user, struct rubato_stack_copy *copy)
{
	struct rubato_copy_return *returns = (void *)(copy + 1);
	struct rubato_user_call call = {};

	while (rubato_user_next_call(user, &call))
		returns[copy->return_count++] = (struct rubato_copy_return){ call.stack,
									     call.address };
	return (u8 *)(returns + copy->return_count);
}

void rubato_stack_bytes_copy(const struct rubato_user *user, struct rubato_stack_copy *copy)
{
	const struct task_struct *task = user->task;
	bool in_handler = user->sp - task->sas_ss_sp < task->sas_ss_size;
	unsigned long end = own_end(user, !in_handler), start = user->sp - RED_ZONE;
	u8 *at = copy_returns(user, copy);

	copy->machine = user->machine;
	copy->ip = user->ip;
	rubato_user_registers(user, copy->registers);
	if (!in_handler) {
		at = copy_part(copy->parts, at, start, end ? end : start + UNKNOWN_SIZE, end);
	} else {
		at = copy_part(copy->parts, at, start, task->sas_ss_sp + task->sas_ss_size, true);
		end = ALIGN_DOWN(end, sizeof(u64));
		if (end > RUBATO_COPY_SECOND_MAX)
			at = copy_part(copy->parts + 1, at, end - RUBATO_COPY_SECOND_MAX, end,
				       true);
	}
	copy->size = at - (u8 *)copy;
}
