// SPDX-License-Identifier: GPL-2.0-only
#include <linux/compat.h>
#include <linux/elf-em.h>
#include <linux/mm_types.h>
#include <linux/ptrace.h>
#include <linux/uaccess.h>
#include <linux/uprobes.h>

#include "common/unwind.h"
#include "kmod/rules/user_stack.h"

#if defined(CONFIG_X86)
static void read_place(struct rubato_user *user, struct pt_regs *regs)
{
	user->machine = user_64bit_mode(regs) ? EM_X86_64 : EM_386;
	user->sp = regs->sp;
	user->frame_pointer = regs->bp;
}

void rubato_user_registers(const struct rubato_user *user, u64 *registers)
{
	const struct pt_regs *regs = user->regs;
	const u64 narrow[] = { regs->ax, regs->cx, regs->dx, regs->bx,
			       regs->sp, regs->bp, regs->si, regs->di };
#ifdef CONFIG_X86_64
	const u64 wide[] = { regs->ax,	regs->dx,  regs->cx,  regs->bx, regs->si,  regs->di,
			     regs->bp,	regs->sp,  regs->r8,  regs->r9, regs->r10, regs->r11,
			     regs->r12, regs->r13, regs->r14, regs->r15 };

	if (user->machine == EM_X86_64) {
		memcpy(registers, wide, sizeof(wide));
		return;
	}
#endif
	memcpy(registers, narrow, sizeof(narrow));
}
#elif defined(CONFIG_ARM64)
static void read_place(struct rubato_user *user, struct pt_regs *regs)
{
	bool narrow = compat_user_mode(regs);

	user->machine = narrow ? EM_ARM : EM_AARCH64;
	user->sp = user_stack_pointer(regs);
	user->frame_pointer = regs->regs[narrow ? 7 : 29];
	user->link = procedure_link_pointer(regs);
}

void rubato_user_registers(const struct rubato_user *user, u64 *registers)
{
	memcpy(registers, user->regs->regs, sizeof(user->regs->regs));
	registers[31] = user->sp;
}
#elif defined(CONFIG_ARM)
static void read_place(struct rubato_user *user, struct pt_regs *regs)
{
	user->machine = EM_ARM;
	user->sp = regs->ARM_sp;
	user->frame_pointer = regs->ARM_r7;
	user->link = regs->ARM_lr;
}

void rubato_user_registers(const struct rubato_user *user, u64 *registers)
{
	for (int i = 0; i < 16; i++)
		registers[i] = user->regs->uregs[i];
}
#else
static void read_place(struct rubato_user *user, struct pt_regs *regs)
{
}

void rubato_user_registers(const struct rubato_user *user, u64 *registers)
{
}
#endif

#ifdef CONFIG_UPROBES
/*
 * Only a task itself may look at its state in uprobes. An interrupt can still come between the
 * freeing of a part and its unlinking, so no pointer there is trusted.
 */
#define PEEK(to, from) (!copy_from_kernel_nofault(&(to), &(from), sizeof(to)))

static const struct uprobe_task *uprobe_state(const struct rubato_user *user)
{
	return user->task == current ? current->utask : NULL;
}

/* A probed instruction runs from a copy in the kernel's page. */
static unsigned long original_place(const struct rubato_user *user, unsigned long ip)
{
	const struct uprobe_task *state = uprobe_state(user);
	unsigned long copy, original;
	struct uprobe *active;

	if (!state || !PEEK(active, state->active_uprobe) || !active)
		return ip;
	if (!PEEK(copy, state->xol_vaddr) || !PEEK(original, state->vaddr))
		return ip;
	return ip - copy < UPROBE_XOL_SLOT_BYTES ? original + (ip - copy) : ip;
}

bool rubato_user_next_call(const struct rubato_user *user, struct rubato_user_call *call)
{
	const struct uprobe_task *state = uprobe_state(user);
	const struct return_instance *at = call->next;

	if (!state || (!call->count && !PEEK(at, state->return_instances)))
		return false;
	if (!at || call->count++ == RUBATO_COPY_RETURNS)
		return false;
	return PEEK(call->stack, at->stack) && PEEK(call->address, at->orig_ret_vaddr) &&
	       PEEK(call->next, at->next);
}
#else
#define original_place(user, ip) (ip)

bool rubato_user_next_call(const struct rubato_user *user, struct rubato_user_call *call)
{
	return false;
}
#endif

/* What a frame held before a uretprobe put its trampoline there. */
static u64 original_return(const struct rubato_user *user, u64 frame, u64 caller, u64 address)
{
	/* On x86 a function is entered with its stack pointer at the return address. */
	u64 highest = IS_ENABLED(CONFIG_X86) ? frame + user->word : caller;
	struct rubato_user_call call = {};

	while (rubato_user_next_call(user, &call))
		if (call.stack > frame && call.stack <= highest)
			return call.address;
	return address;
}

bool rubato_user_init(struct rubato_user *user, struct task_struct *task, struct pt_regs *regs)
{
	const struct mm_struct *memory = current->mm;

	if (!memory || (task->flags & (PF_KTHREAD | PF_IO_WORKER)) || !user_mode(regs))
		return false;
	/* In the middle of an exec, the registers are the old program's and the memory the new one's. */
	if (!memory->start_code)
		return false;
	*user = (struct rubato_user){ task, regs };
	user->ip = original_place(user, instruction_pointer(regs));
	read_place(user, regs);
	user->word = user->machine == EM_X86_64 || user->machine == EM_AARCH64 ? 8 : 4;
	return true;
}

static bool add_frame(struct rubato_frames *frames, u64 address)
{
#ifdef CONFIG_ARM64
	/* The upper bits may hold a signature. */
	address &= TASK_SIZE_64 - 1;
#endif
	if (address < PAGE_SIZE || address >= TASK_SIZE_MAX)
		return false;
	frames->frames[frames->count++] = address;
	return true;
}

/* At a function's first instruction no frame leads to its caller yet. */
static unsigned long return_address_at_entry(const struct rubato_user *user)
{
	unsigned long address = 0;

	if (!IS_ENABLED(CONFIG_X86))
		return user->link;
	if (copy_from_user_nofault(&address, (const void __user *)user->sp, user->word))
		return 0;
	return address;
}

/* A frame starts with the caller's frame pointer and the return address. 32-bit ARM has no such rule. */
void rubato_user_walk(const struct rubato_user *user, struct rubato_frames *frames)
{
	unsigned long frame = user->machine == EM_ARM ? 0 : user->frame_pointer;
	unsigned int word = user->word;

	frames->frames[0] = user->ip;
	frames->count = 1;
	if (user->at_entry)
		add_frame(frames, return_address_at_entry(user));
	/* Stacks grow down: anything else is not a frame pointer. */
	for (unsigned long floor = user->sp;
	     frame >= floor && IS_ALIGNED(frame, word) && frames->count < RUBATO_STACK_DEPTH;) {
		union {
			u32 narrow[2];
			u64 wide[2];
		} link;
		u64 caller, address;

		if (copy_from_user_nofault(&link, (const void __user *)frame, 2 * word))
			break;
		caller = word == sizeof(u64) ? link.wide[0] : link.narrow[0];
		address = word == sizeof(u64) ? link.wide[1] : link.narrow[1];
		if (!add_frame(frames, original_return(user, frame, caller, address)))
			break;
		floor = frame + 1;
		frame = caller;
	}
}
