// SPDX-License-Identifier: GPL-2.0-only
/* Kernel stacks, and user stacks by their frame pointers. */
#include <linux/compat.h>
#include <linux/kallsyms.h>
#include <linux/module.h>
#include <linux/slab.h>
#include <linux/sched/task_stack.h>
#include <linux/stacktrace.h>
#include <linux/uaccess.h>

#include "common/rules.h"
#include "kmod/rules/stack.h"

/* Room for the frames between the event and this file, which are left out. */
#define OWN_FRAMES 24
/* A kprobe that ftrace calls returns to just past the address in its registers. */
#define PATCH_SITE 8

struct stack {
	u16 count;
	u64 frames[RUBATO_STACK_DEPTH];
} __packed;

struct stacks {
	unsigned long walked[OWN_FRAMES + RUBATO_STACK_DEPTH];
	struct stack kernel;
	struct stack user;
};

int rubato_stacks_prepare(struct rubato_trace *trace)
{
	return rubato_scratch_alloc(&trace->stack_scratch, sizeof(struct stacks));
}

static void walk_kernel(struct stacks *stacks, struct pt_regs *regs)
{
	const unsigned long *walked = stacks->walked;
	unsigned int count, first = 0;

	stacks->kernel.count = 0;
	if (regs && user_mode(regs))
		return;
	count = stack_trace_save(stacks->walked, ARRAY_SIZE(stacks->walked), 0);

	/* What lies below the event's own place is the way from there to here. */
	while (regs && first < count && walked[first] - instruction_pointer(regs) > PATCH_SITE)
		first++;
	if (regs && first < count)
		stacks->walked[first] = instruction_pointer(regs);
	else
		first = 0;
	while (first < count && within_module(walked[first], THIS_MODULE))
		first++;
	for (; first < count && stacks->kernel.count < RUBATO_STACK_DEPTH; first++)
		stacks->kernel.frames[stacks->kernel.count++] = walked[first];
}

/* A frame starts with the caller's frame pointer and the return address, each of this size. */
#if defined(CONFIG_X86)
static unsigned int first_frame(struct pt_regs *regs, unsigned long *frame)
{
	*frame = regs->bp;
	return user_64bit_mode(regs) ? sizeof(u64) : sizeof(u32);
}
#elif defined(CONFIG_ARM64)
static unsigned int first_frame(struct pt_regs *regs, unsigned long *frame)
{
	*frame = compat_user_mode(regs) ? 0 : regs->regs[29];
	return sizeof(u64);
}
#else
/* 32-bit ARM has no one frame layout, so the stack is its first address alone. */
static unsigned int first_frame(struct pt_regs *regs, unsigned long *frame)
{
	*frame = 0;
	return sizeof(long);
}
#endif

#ifdef CONFIG_ARM64
#define user_code_address(address) ((address) & (TASK_SIZE_64 - 1))
#else
#define user_code_address(address) (address)
#endif

/* At a function's first instruction no frame leads to its caller yet. */
static unsigned long return_address_at_entry(struct pt_regs *regs, unsigned int word)
{
	unsigned long address = 0;

#if defined(CONFIG_X86)
	if (copy_from_user_nofault(&address, (const void __user *)regs->sp, word))
		return 0;
#elif defined(CONFIG_ARM64)
	address = procedure_link_pointer(regs);
#elif defined(CONFIG_ARM)
	address = regs->ARM_lr;
#endif
	return address;
}

static bool add_user_frame(struct stack *stack, u64 address)
{
	/* The upper bits may hold a signature. */
	address = user_code_address(address);
	if (address < PAGE_SIZE || address >= TASK_SIZE)
		return false;
	stack->frames[stack->count++] = address;
	return true;
}

static void walk_user(struct stack *stack, bool at_entry)
{
	struct pt_regs *regs = task_pt_regs(current);
	unsigned long frame;
	unsigned int word;

	stack->count = 0;
	if (!current->mm || (current->flags & (PF_KTHREAD | PF_IO_WORKER)) || !user_mode(regs))
		return;
	stack->frames[stack->count++] = instruction_pointer(regs);

	word = first_frame(regs, &frame);
	if (at_entry)
		add_user_frame(stack, return_address_at_entry(regs, word));
	while (frame && IS_ALIGNED(frame, word) && stack->count < RUBATO_STACK_DEPTH) {
		union {
			u32 narrow[2];
			u64 wide[2];
		} link;
		u64 caller, address;

		if (copy_from_user_nofault(&link, (const void __user *)frame, 2 * word))
			break;
		caller = word == sizeof(u64) ? link.wide[0] : link.narrow[0];
		address = word == sizeof(u64) ? link.wide[1] : link.narrow[1];
		if (!add_user_frame(stack, address))
			break;
		/* Stacks grow down: anything else is not a frame pointer. */
		frame = caller > frame ? caller : 0;
	}
}

static unsigned int add(struct rubato_record *record, u32 id, const struct stack *stack)
{
	*record = (struct rubato_record){ id, sizeof(u16) + stack->count * sizeof(u64), stack };
	return stack->count != 0;
}

unsigned int rubato_stacks_take(struct rubato_trace *trace, u32 flags, struct pt_regs *regs,
				struct rubato_record *records)
{
	struct stacks *stacks = rubato_scratch_get(&trace->stack_scratch);
	unsigned int count = 0;

	if (stacks && (flags & RUBATO_RULE_KERNEL_STACK)) {
		walk_kernel(stacks, regs);
		count += add(&records[count], RUBATO_ID_KERNEL_STACK, &stacks->kernel);
	}
	if (stacks && (flags & RUBATO_RULE_USER_STACK)) {
		walk_user(&stacks->user, flags & RUBATO_RULE_AT_ENTRY);
		count += add(&records[count], RUBATO_ID_USER_STACK, &stacks->user);
	}
	return count;
}

void rubato_stacks_done(struct rubato_trace *trace)
{
	rubato_scratch_put(&trace->stack_scratch);
}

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
