// SPDX-License-Identifier: MIT
#include "consumer/read/unwind/unwind.h"

#include <stdint.h>

#include "consumer/base/cleanup.h"
#include "consumer/read/unwind/state.h"

#define NO_REGISTER 0xff
#define GOES_ON RUBATO_STACK_ENDS
#define X86_SYSCALL_SIZE 2

struct machine {
	u16 number;
	u8 word;
	u8 sp, frame_pointer, link, ip;
	u64 address_mask; /* without a signature above, or the bit for Thumb code below */
};

static const struct machine machines[] = {
	{ EM_X86_64, 8, 7, 6, NO_REGISTER, 16, UINT64_MAX >> 1 },
	{ EM_386, 4, 4, 5, NO_REGISTER, 8, UINT32_MAX },
	{ EM_AARCH64, 8, 31, 29, 30, RULE_INTERRUPTED_AT, UINT64_MAX >> 16 },
	{ EM_ARM, 4, 13, 7, 14, 15, UINT32_MAX - 1 },
};

struct walk {
	struct unwind_state state;
	const struct machine *machine;
	code_finder *find;
	void *context;

	u64 ip;
	bool is_exact; /* the address follows no call */
	bool by_frame_pointer; /* this frame was reached so, or by the link register */
};

static const struct machine *machine_of(const struct rubato_stack_copy *copy)
{
	for (size_t i = 0; i < ARRAY_SIZE(machines); i++)
		if (machines[i].number == copy->machine)
			return &machines[i];
	return NULL;
}

static void set_register(struct walk *walk, u8 number, u64 value)
{
	walk->state.registers[number] = (struct lazy_value){ LAZY_KNOWN, value };
}

static enum rubato_stack_end failure(const struct walk *walk)
{
	return walk->state.lacks_bytes ? RUBATO_STACK_NO_BYTES : RUBATO_STACK_NO_RULE;
}

static enum rubato_stack_end follow_rule(struct walk *walk, const struct frame_rule *rule)
{
	struct unwind_state *state = &walk->state;
	struct lazy_value base, values[RULE_REGISTERS];
	u64 sp, caller_sp, ip = walk->ip;

	if (!state_register(state, walk->machine->sp, &sp) ||
	    !state_follow(state, &rule->base, NULL, &base))
		return failure(walk);
	for (int i = 0; i < rule->count; i++)
		if (!state_follow(state, &rule->saved[i], &base.number, &values[i]))
			return failure(walk);
	state->registers[walk->machine->sp] = base;
	for (int i = 0; i < rule->count; i++)
		state->registers[rule->saved[i].number] = values[i];
	if (!state_register(state, rule->return_register, &walk->ip) ||
	    !state_register(state, walk->machine->sp, &caller_sp))
		return failure(walk);
	walk->ip &= walk->machine->address_mask;
	/* Only a function that calls none keeps its return address in a register. */
	if (walk->ip == ip && (caller_sp == sp || !rule->count))
		return RUBATO_STACK_NO_RULE;
	walk->is_exact = rule->kind == FRAME_SIGNAL;
	walk->by_frame_pointer = false;
	return GOES_ON;
}

/* For code that has no rule, such as a JIT compiler's or Go's. */
static enum rubato_stack_end follow_frame_pointer(struct walk *walk,
						  enum rubato_stack_end otherwise)
{
	const struct machine *machine = walk->machine;
	struct unwind_state *state = &walk->state;
	u64 frame, sp, caller, address;

	if (machine->number == EM_ARM || !state_register(state, machine->frame_pointer, &frame) ||
	    !state_register(state, machine->sp, &sp))
		return otherwise;
	if (!frame && walk->by_frame_pointer)
		return RUBATO_STACK_WHOLE;
	if (frame < sp || frame % machine->word || !state_memory(state, frame, &caller) ||
	    !state_memory(state, frame + machine->word, &address))
		return otherwise;
	address &= machine->address_mask;
	/* The register may have held anything. */
	if (walk->find(walk->context, address - 1).kind == CODE_NONE)
		return otherwise;
	set_register(walk, machine->frame_pointer, caller);
	set_register(walk, machine->sp, frame + 2 * (u64)machine->word);
	walk->ip = address;
	walk->is_exact = false;
	walk->by_frame_pointer = true;
	return GOES_ON;
}

/*
 * From Linux 6.11 on, x86-64's trampoline saves three registers and makes a system call, which puts
 * the return address in the first one's place. From that call on, this gives the place; before, 0.
 */
static u64 trampoline_return_slot(const struct walk *walk, u64 sp)
{
	static const u8 offsets[] = { 16, 15, 13 }; /* by the words that are still to be popped */

	if (walk->machine->number != EM_X86_64 || !walk->is_exact)
		return 0;
	for (size_t words = 0; words < ARRAY_SIZE(offsets); words++)
		if (walk->ip % RUBATO_COPY_BLOCK == offsets[words])
			return sp + words * sizeof(u64);
	return 0;
}

/* Puts back what a uretprobe has replaced. */
static bool leave_trampoline(struct walk *walk)
{
	const struct rubato_stack_copy *copy = walk->state.copy;
	const struct rubato_copy_return *call = (const void *)(copy + 1);
	const struct rubato_copy_return *end = call + copy->return_count;
	u8 pushed = walk->machine->link == NO_REGISTER ? walk->machine->word : 0;
	u64 sp, slot;

	walk->state.basis->is_partial = true;
	if (!state_register(&walk->state, walk->machine->sp, &sp))
		return false;
	/* Those below have returned. The trampoline's own code may have pushed some more. */
	while (call < end && call->stack + pushed < sp)
		call++;
	slot = trampoline_return_slot(walk, sp);
	/* The kernel has dealt with that return, and any call that it still awaits is an outer one. */
	if (slot && (call == end || call->stack != slot)) {
		set_register(walk, walk->machine->sp, slot + pushed);
		walk->is_exact = false;
		return state_memory(&walk->state, slot, &walk->ip);
	}
	if (call == end)
		return false;
	set_register(walk, walk->machine->sp, call->stack + pushed);
	walk->ip = call->address & walk->machine->address_mask;
	walk->is_exact = false;
	return true;
}

static bool has_rule(struct code_rule code)
{
	return code.rule && code.rule->kind != FRAME_UNKNOWN;
}

/*
 * Code without rules on arm64 includes the vDSO and the PLT. If it was interrupted before it had made a
 * frame record, or makes none, the frame pointer is still its caller's and would pass that caller over.
 * After a call of its own, the link register points back into code without rules.
 */
static bool follow_link(struct walk *walk)
{
	const struct machine *machine = walk->machine;
	struct unwind_state *state = &walk->state;
	u64 link, frame, saved;

	if (machine->number != EM_AARCH64 || !walk->is_exact ||
	    !state_register(state, machine->link, &link))
		return false;
	link &= machine->address_mask;
	if (!has_rule(walk->find(walk->context, link - 1)))
		return false;
	if (state_register(state, machine->frame_pointer, &frame) &&
	    state_memory(state, frame + machine->word, &saved) &&
	    (saved & machine->address_mask) == link)
		return false;
	walk->ip = link;
	walk->is_exact = false;
	walk->by_frame_pointer = true;
	return true;
}

/*
 * On arm64 a frame record does not tell where its frame ends, so after code without rules the stack
 * pointer is unknown. The next rule gives it back, if it says where its function keeps a record.
 */
static enum rubato_stack_end regain_stack_pointer(struct walk *walk, const struct frame_rule *rule)
{
	const struct value_rule *record = rule->saved, *end = record + rule->count;
	enum rubato_stack_end result;
	u64 frame;

	while (record < end && record->number != walk->machine->frame_pointer)
		record++;
	if (rule->kind != FRAME_CALLED || record == end ||
	    record->source != VALUE_SAVED_NEAR_BASE ||
	    !state_register(&walk->state, walk->machine->frame_pointer, &frame) || !frame)
		return RUBATO_STACK_NO_RULE;
	result = follow_frame_pointer(walk, RUBATO_STACK_NO_RULE);
	set_register(walk, walk->machine->sp, frame - record->offset);
	walk->by_frame_pointer = false;
	return result;
}

/*
 * On x86 the C library's rules for clone() stop before its system call, since they are wrong for
 * the child. For the parent, whose result is not 0, those of the instruction before still hold.
 */
static struct code_rule find_before_clone(struct walk *walk, struct code_rule code)
{
	struct code_rule before;
	u64 result;

	if (walk->machine->link != NO_REGISTER || !walk->is_exact)
		return code;
	before = walk->find(walk->context, walk->ip - X86_SYSCALL_SIZE - 1);
	if (!has_rule(before) || before.rule->kind != FRAME_CALLED ||
	    !state_register(&walk->state, 0, &result) || !result)
		return code;
	return before;
}

/*
 * A return address is looked up by the byte before it, which is of its call. A signal handler returns
 * to no call, and in newer kernels' vDSO for i386 that byte belongs to another function.
 */
static struct code_rule find_code(struct walk *walk)
{
	if (walk->machine->number == EM_386 && !walk->is_exact) {
		struct code_rule code = walk->find(walk->context, walk->ip);

		if (code.rule && code.rule->kind == FRAME_SIGNAL)
			return code;
	}
	return walk->find(walk->context, walk->ip - !walk->is_exact);
}

/* Adds the frame at which the walk stands, and moves on to its caller. */
static enum rubato_stack_end step(struct walk *walk, struct unwound *stack)
{
	struct code_rule code = find_code(walk);
	bool is_exact;

	/* A return to the trampoline is to the very start of its page. */
	if (code.kind == CODE_TRAMPOLINE ||
	    (!walk->is_exact && walk->ip % RUBATO_COPY_BLOCK == 0 &&
	     walk->find(walk->context, walk->ip).kind == CODE_TRAMPOLINE)) {
		if (!leave_trampoline(walk))
			return RUBATO_STACK_NO_RULE;
		code = walk->find(walk->context, walk->ip - 1);
	}
	/* The next try may find more. */
	stack->basis.is_partial |= code.kind == CODE_NONE || code.kind == CODE_UNREADABLE;
	if (code.kind == CODE_NONE && stack->count)
		return RUBATO_STACK_NO_CODE;
	if (stack->count == RUBATO_USER_STACK_DEPTH)
		return RUBATO_STACK_TOO_DEEP;
	if (code.rule && !has_rule(code))
		code = find_before_clone(walk, code);

	is_exact = walk->is_exact || (code.rule && code.rule->kind == FRAME_SIGNAL);
	stack->frames[stack->count] = walk->ip |
				      (is_exact && stack->count ? RUBATO_FRAME_EXACT : 0);
	stack->count++;
	set_register(walk, walk->machine->ip, walk->ip);
	if (!has_rule(code) && follow_link(walk))
		return GOES_ON;
	if (code.kind != CODE_FOUND)
		return follow_frame_pointer(walk, code.kind == CODE_NONE ? RUBATO_STACK_NO_CODE :
									   RUBATO_STACK_NO_FILE);
	if (!has_rule(code))
		return follow_frame_pointer(walk, RUBATO_STACK_NO_RULE);
	if (code.rule->kind == FRAME_OUTERMOST)
		return RUBATO_STACK_WHOLE;
	if (walk->by_frame_pointer && walk->machine->number == EM_AARCH64)
		return regain_stack_pointer(walk, code.rule);
	return follow_rule(walk, code.rule);
}

void unwind(const struct rubato_stack_copy *copy, code_finder *find, void *context,
	    struct unwound *stack)
{
	struct walk walk = {
		{ copy, &stack->basis }, machine_of(copy), find, context, copy->ip, true
	};

	stack->count = stack->basis.registers = stack->basis.word_count = 0;
	stack->basis.is_partial = false;
	stack->end = walk.machine ? GOES_ON : RUBATO_STACK_NO_RULE;
	walk.state.word = walk.machine ? walk.machine->word : 0;
	for (int number = 0; number < RUBATO_COPY_REGISTERS; number++)
		walk.state.registers[number] = (struct lazy_value){ LAZY_FIRST, number };
	while (stack->end == GOES_ON)
		stack->end = walk.ip || !stack->count ? step(&walk, stack) : RUBATO_STACK_WHOLE;
	stack->basis.is_partial |= walk.state.lacks_bytes && stack->end == RUBATO_STACK_NO_BYTES;
}

bool unwind_describe(const struct rubato_stack_copy *copy, const struct unwound *stack,
		     struct rubato_know_stack *known)
{
	const struct machine *machine = machine_of(copy);
	const struct stack_basis *basis = &stack->basis;
	u32 others = basis->registers;

	if (!machine || basis->is_partial || !stack->count || stack->count > RUBATO_STACK_DEPTH)
		return false;
	*known = (struct rubato_know_stack){
		.ip = copy->ip,
		.sp = copy->registers[machine->sp],
		.frame_pointer = copy->registers[machine->frame_pointer],
		.words = (uintptr_t)basis->words,
		.frames = (uintptr_t)stack->frames,
		.pid = copy->pid,
		.word_count = basis->word_count,
		.frame_count = stack->count,
		.end = stack->end,
	};
	if (others >> machine->frame_pointer & 1)
		known->request.flags |= RUBATO_KNOWN_FRAME_POINTER;
	others &= ~(1U << machine->sp | 1U << machine->frame_pointer);
	if (machine->link != NO_REGISTER && others == 1U << machine->link) {
		known->request.flags |= RUBATO_KNOWN_LINK;
		known->link = copy->registers[machine->link];
		return true;
	}
	return !others;
}
