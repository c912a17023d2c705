// SPDX-License-Identifier: MIT
#include "consumer/read/unwind/state.h"

#include <dwarf.h>

#define OPERANDS_MAX 16

static const u8 *find_bytes(const struct rubato_stack_copy *copy, u64 address, u8 size)
{
	const u8 *bytes = (const u8 *)(copy + 1) +
			  copy->return_count * sizeof(struct rubato_copy_return);

	for (const struct rubato_copy_part *part = copy->parts;
	     part < copy->parts + RUBATO_COPY_PARTS; bytes += part++->size) {
		u64 offset = address - part->address;
		u64 block = (offset + part->address % RUBATO_COPY_BLOCK) / RUBATO_COPY_BLOCK;

		if (offset < part->size && size <= part->size - offset)
			return part->holes >> block % 64 & 1 ? NULL : bytes + offset;
	}
	return NULL;
}

bool state_memory(struct unwind_state *state, u64 address, u64 *value)
{
	const u8 *bytes = find_bytes(state->copy, address, state->word);
	struct stack_basis *basis = state->basis;
	u32 narrow;

	if (!bytes) {
		state->lacks_bytes = true;
		return false;
	}
	if (state->word == sizeof(*value)) {
		memcpy(value, bytes, sizeof(*value));
	} else {
		memcpy(&narrow, bytes, sizeof(narrow));
		*value = narrow;
	}
	if (basis->word_count < RUBATO_KNOWN_WORDS)
		basis->words[basis->word_count++] = (struct rubato_known_word){ address, *value };
	else
		basis->is_partial = true;
	return true;
}

bool state_register(struct unwind_state *state, unsigned int number, u64 *value)
{
	struct lazy_value *lazy = &state->registers[number];

	*value = lazy->number;
	if (lazy->kind == LAZY_FIRST) {
		state->basis->registers |= 1U << lazy->number;
		*value = state->copy->registers[lazy->number];
	} else if (lazy->kind == LAZY_SAVED && !state_memory(state, lazy->number, value)) {
		return false;
	}
	*lazy = (struct lazy_value){ LAZY_KNOWN, *value };
	return true;
}

/* Expressions, as far as compilers, C libraries and hand-written cryptography use them. */

static bool combine(u8 atom, u64 left, u64 right, u64 *result)
{
	switch (atom) {
	case DW_OP_plus:
		*result = left + right;
		return true;
	case DW_OP_minus:
		*result = left - right;
		return true;
	case DW_OP_mul:
		*result = left * right;
		return true;
	case DW_OP_and:
		*result = left & right;
		return true;
	case DW_OP_or:
		*result = left | right;
		return true;
	case DW_OP_shl:
		*result = left << right % 64;
		return true;
	case DW_OP_ge:
		*result = (s64)left >= (s64)right;
		return true;
	default:
		return false;
	}
}

static bool add_to_register(struct unwind_state *state, u64 number, u64 offset, u64 *result)
{
	if (number >= RULE_REGISTERS || !state_register(state, number, result))
		return false;
	*result += offset;
	return true;
}

/* One operation. `top` is just past the operands, of which there are `depth`. Returns the new depth, or -1. */
static int operate(struct unwind_state *state, const Dwarf_Op *operation, const u64 *base, u64 *top,
		   int depth)
{
	u64 number = operation->number;
	u8 atom = operation->atom;

	switch (atom) {
	case DW_OP_lit0 ... DW_OP_lit31:
		*top = atom - DW_OP_lit0;
		return depth + 1;
	case DW_OP_const1u ... DW_OP_consts:
		*top = number;
		return depth + 1;
	case DW_OP_breg0 ... DW_OP_breg31:
		return add_to_register(state, atom - DW_OP_breg0, number, top) ? depth + 1 : -1;
	case DW_OP_bregx:
		return add_to_register(state, number, operation->number2, top) ? depth + 1 : -1;
	case DW_OP_call_frame_cfa:
		*top = base ? *base : 0;
		return base ? depth + 1 : -1;
	case DW_OP_drop:
		return depth - 1;
	case DW_OP_deref:
		return depth && state_memory(state, top[-1], &top[-1]) ? depth : -1;
	case DW_OP_plus_uconst:
		return depth && combine(DW_OP_plus, top[-1], number, &top[-1]) ? depth : -1;
	default:
		return depth > 1 && combine(atom, top[-2], top[-1], &top[-2]) ? depth - 1 : -1;
	}
}

static bool compute(struct unwind_state *state, const struct value_rule *rule, const u64 *base,
		    u64 *result)
{
	u64 operands[OPERANDS_MAX] = { 0 };
	int depth = 0;

	for (int i = 0; i < rule->operation_count; i++) {
		depth = operate(state, &rule->operations[i], base, operands + depth, depth);
		if (depth < 0 || depth == OPERANDS_MAX)
			return false;
	}
	if (depth)
		*result = operands[depth - 1];
	return depth;
}

bool state_follow(struct unwind_state *state, const struct value_rule *rule, const u64 *base,
		  struct lazy_value *value)
{
	bool is_saved = rule->source == VALUE_SAVED_NEAR_BASE ||
			rule->source == VALUE_SAVED_AT_COMPUTED;

	value->kind = is_saved ? LAZY_SAVED : LAZY_KNOWN;
	switch (rule->source) {
	case VALUE_IN_REGISTER:
		if (!base)
			return add_to_register(state, rule->from, rule->offset, &value->number);
		*value = state->registers[rule->from];
		return true;
	case VALUE_NEAR_BASE:
	case VALUE_SAVED_NEAR_BASE:
		value->number = *base + rule->offset;
		return true;
	default:
		return compute(state, rule, base, &value->number);
	}
}
