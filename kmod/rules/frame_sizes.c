// SPDX-License-Identifier: GPL-2.0-only
/*
 * The ORC unwinder takes some 400 instructions a frame, mostly to look up how large it is. At one
 * address a frame always has one size, so a table of those sizes walks a stack by additions. The
 * table learns from the unwinder, which stays in charge of any stack with a frame that it lacks.
 *
 * An entry is one word, so every CPU and context reads and writes the table without a lock. Its
 * upper half is the lower half of an address, which tells kernel code apart. Its lower half is:
 *
 * - 0 for the outermost frame, which lies against the task's registers at the top of its stack;
 * - a size, below THREAD_SIZE;
 * - the same plus SWITCHES, for a frame that has moved to the CPU's stack for interrupts. The top
 *   word of that stack is the stack pointer that it had before;
 * - ENTRY, for an interrupt's outermost frame, which lies against the registers that it saved; or
 * - the lower half of the outermost frame's address, for the function that this calls. A system
 *   call leaves a gap of random size in that function's frame.
 *
 * A walk counts only if it ends exactly at the top. A frame that a probe or an interrupt has
 * changed, or that lies on yet another stack, is never learnt.
 */
#include <linux/hash.h>
#include <linux/module.h>
#include <linux/sched/task_stack.h>
#include <linux/slab.h>

#include <asm/irq_regs.h>
#include <asm/switch_to.h>
#include <asm/unwind.h>

#include "kmod/rules/frame_sizes.h"

#define BUCKET_BITS 12
#define WAYS 4
#define OUTERMOST 0
#define ENTRY 1
#define SWITCHES 2
/* An interrupted instruction follows no call, so it has an entry of its own. */
#define INTERRUPTED BIT(31)
/* The most that the kernel's entry code takes above its random gap, and with it. */
#define ABOVE_GAP 256
#define WITH_GAP 2048

struct rubato_frame_sizes {
	u64 entries[1 << BUCKET_BITS][WAYS];
	struct notifier_block modules;
};

/* The address of the top word of the CPU's stack for interrupts, once the unwinder has met it. */
static DEFINE_PER_CPU(unsigned long, irq_top);

/* Other code may come to a module's addresses. */
static int on_module(struct notifier_block *block, unsigned long state, void *module)
{
	struct rubato_frame_sizes *sizes = container_of(block, struct rubato_frame_sizes, modules);

	if (state != MODULE_STATE_COMING)
		return NOTIFY_DONE;
	for (size_t bucket = 0; bucket < ARRAY_SIZE(sizes->entries); bucket++)
		for (int way = 0; way < WAYS; way++)
			WRITE_ONCE(sizes->entries[bucket][way], 0);
	return NOTIFY_OK;
}

int rubato_frame_sizes_new(struct rubato_frame_sizes **out)
{
	struct rubato_frame_sizes *sizes = kvzalloc(sizeof(*sizes), GFP_KERNEL);

	if (!sizes)
		return -ENOMEM;
	sizes->modules.notifier_call = on_module;
	register_module_notifier(&sizes->modules);
	*out = sizes;
	return 0;
}

void rubato_frame_sizes_free(struct rubato_frame_sizes *sizes)
{
	unregister_module_notifier(&sizes->modules);
	kvfree(sizes);
}

static __always_inline bool look_up(const struct rubato_frame_sizes *sizes, u32 key, u32 *value)
{
	const u64 *bucket = sizes->entries[hash_32(key, BUCKET_BITS)];

	for (int way = 0; way < WAYS; way++) {
		u64 entry = READ_ONCE(bucket[way]);

		*value = entry;
		if (entry >> 32 == key)
			return entry;
	}
	return false;
}

static void learn(struct rubato_frame_sizes *sizes, u32 key, u32 value)
{
	u64 *bucket = sizes->entries[hash_32(key, BUCKET_BITS)];
	u64 new = (u64)key << 32 | value;
	unsigned int chosen = jiffies % WAYS;

	for (int way = 0; way < WAYS; way++) {
		u64 entry = READ_ONCE(bucket[way]);

		if (entry == new)
			return;
		if (!entry || entry >> 32 == key) {
			chosen = way;
			break;
		}
	}
	WRITE_ONCE(bucket[chosen], new);
}

/* A frame, by the stack pointer at its address. */
struct place {
	u32 key;
	unsigned long sp;
	unsigned long bp;
};

static unsigned long top_of_stack(const struct task_struct *task)
{
	return (unsigned long)task_pt_regs(task);
}

static bool is_on_stack(const struct task_struct *task, unsigned long sp)
{
	return sp > (unsigned long)task_stack_page(task) && sp <= top_of_stack(task);
}

static unsigned long word_at(unsigned long address)
{
	return READ_ONCE_NOCHECK(*(unsigned long *)address);
}

static bool is_on_irq_stack(unsigned long sp)
{
	unsigned long top = __this_cpu_read(irq_top);

	return sp <= top && top - sp < IRQ_STACK_SIZE;
}

/* Fills in the frames after the first. Returns how many there are in all, or 0. */
static unsigned int walk_by_sizes(const struct rubato_frame_sizes *sizes,
				  const struct task_struct *task, u32 key, unsigned long sp,
				  unsigned long *frames, unsigned int capacity)
{
	unsigned long top = top_of_stack(task), end = top;
	u32 value;

	if (is_on_irq_stack(sp))
		end = __this_cpu_read(irq_top);
	else if (!is_on_stack(task, sp))
		return 0;

	for (unsigned int count = 1; count < capacity && look_up(sizes, key, &value); count++) {
		if (value == OUTERMOST || value == ENTRY) {
			const struct pt_regs *regs = (const void *)sp;

			if (sp == top)
				return count;
			if (value == OUTERMOST || end - sp < sizeof(*regs))
				return 0;
			sp = word_at((unsigned long)&regs->sp);
			if (sp <= (unsigned long)regs || sp > end)
				return 0;
			frames[count] = word_at((unsigned long)&regs->ip);
			key = frames[count] ^ INTERRUPTED;
			continue;
		}
		if (value >= THREAD_SIZE) {
			if (top - sp > WITH_GAP || (u32)word_at(top - sizeof(long)) != value)
				return 0;
			sp = top;
		} else if (value & SWITCHES) {
			if (sp != end || end == top || !is_on_stack(task, word_at(sp)))
				return 0;
			sp = word_at(sp) + value - SWITCHES;
			end = top;
		} else {
			sp += value;
		}
		if (sp > end)
			return 0;
		frames[count] = word_at(sp - sizeof(long));
		key = frames[count];
	}
	return 0;
}

/* As learn_step(), from a frame on the stack for interrupts. */
static void learn_irq_step(struct rubato_frame_sizes *sizes, const struct place *from,
			   const struct place *to, unsigned long address)
{
	unsigned long below = from->sp, kind = 0;

	if (from->sp == __this_cpu_read(irq_top) && is_on_stack(current, to->sp)) {
		below = word_at(from->sp);
		kind = SWITCHES;
	} else if (!is_on_irq_stack(to->sp)) {
		return;
	}
	if (to->sp > below && to->sp - below < THREAD_SIZE &&
	    word_at(to->sp - sizeof(long)) == address)
		learn(sizes, from->key, to->sp - below + kind);
}

/* The unwinder has stepped from a frame to that of its caller, at `address`. */
static void learn_step(struct rubato_frame_sizes *sizes, const struct task_struct *task,
		       const struct place *from, const struct place *to, unsigned long address)
{
	unsigned long top = top_of_stack(task);
	bool has_frame_pointer;
	u32 known;

	if (is_on_irq_stack(from->sp))
		return learn_irq_step(sizes, from, to, address);
	if (!is_on_stack(task, from->sp) || !is_on_stack(task, to->sp) || to->sp <= from->sp ||
	    word_at(to->sp - sizeof(long)) != address)
		return;
	has_frame_pointer = from->bp >= from->sp && from->bp < to->sp - sizeof(long) &&
			    word_at(from->bp + sizeof(long)) == address;
	/* Only a frame with a frame pointer can hold the gap. */
	if (!has_frame_pointer || top - to->sp > ABOVE_GAP)
		learn(sizes, from->key, to->sp - from->sp);
	else if (to->sp == top)
		learn(sizes, from->key, address);
	/* An ENTRY can be outermost too. */
	if (to->sp == top && !(look_up(sizes, to->key, &known) && known == ENTRY))
		learn(sizes, to->key, OUTERMOST);
}

/* `state` stands at the caller of the frame `from`. */
static unsigned int walk_and_learn(struct rubato_frame_sizes *sizes, struct unwind_state *state,
				   struct place from, unsigned long *frames, unsigned int capacity)
{
	unsigned int count = 1;

	for (; count < capacity && !unwind_done(state); unwind_next_frame(state)) {
		unsigned long address = unwind_get_return_address(state);
		struct place to = { address, state->sp, state->bp };

		if (!address)
			break;
		if (state->stack_info.type == STACK_TYPE_IRQ)
			__this_cpu_write(irq_top, (unsigned long)(state->stack_info.end - 1));
		if (state->signal && state->full_regs && (unsigned long)state->regs == from.sp)
			learn(sizes, from.key, ENTRY);
		if (state->signal)
			to.key ^= INTERRUPTED;
		else if (!unwind_error(state))
			learn_step(sizes, state->task, &from, &to, address);
		frames[count++] = address;
		from = to;
	}
	return count;
}

noinline unsigned int rubato_frame_sizes_walk(struct rubato_frame_sizes *sizes,
					      struct pt_regs *regs, unsigned long *frames,
					      unsigned int capacity)
{
	unsigned long *frame = __builtin_frame_address(0);
	struct place start = { _RET_IP_, (unsigned long)(frame + 2), *frame };
	struct unwind_state state;
	unsigned int count;

	/* Only an interrupt's registers are sure to be complete. */
	if (regs != get_irq_regs())
		regs = NULL;
	if (regs)
		start = (struct place){ regs->ip ^ INTERRUPTED, regs->sp, regs->bp };
	frames[0] = regs ? regs->ip : _RET_IP_;
	count = walk_by_sizes(sizes, current, start.key, start.sp, frames, capacity);
	if (count)
		return count;

	unwind_start(&state, current, regs, regs ? NULL : frame + 1);
	if (!regs)
		unwind_next_frame(&state);
	return walk_and_learn(sizes, &state, start, frames, capacity);
}

unsigned int rubato_frame_sizes_walk_next(struct rubato_frame_sizes *sizes,
					  struct task_struct *task, unsigned long *frames,
					  unsigned int capacity)
{
	const struct inactive_task_frame *saved = (const void *)task->thread.sp;
	struct place start = { saved->ret_addr, (unsigned long)(saved + 1), saved->bp };
	struct unwind_state state;
	unsigned int count;

	frames[0] = saved->ret_addr;
	count = walk_by_sizes(sizes, task, start.key, start.sp, frames, capacity);
	if (count)
		return count;

	unwind_start(&state, task, NULL, NULL);
	unwind_next_frame(&state);
	return walk_and_learn(sizes, &state, start, frames, capacity);
}
