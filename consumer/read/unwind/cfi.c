// SPDX-License-Identifier: MIT
#include "consumer/read/unwind/cfi.h"

#include <dwarf.h>
#include <stdint.h>

#include "consumer/base/cleanup.h"
#include "consumer/read/unwind/excerpt.h"

static bool set_offset(struct value_rule *value, s64 offset)
{
	value->offset = offset;
	return value->offset == offset;
}

static bool set_register(struct value_rule *value, Dwarf_Word number, s64 offset)
{
	value->source = VALUE_IN_REGISTER;
	value->from = number;
	return number < RUBATO_COPY_REGISTERS && set_offset(value, offset);
}

static bool set_operations(struct value_rule *value, enum value_source source,
			   const Dwarf_Op *operations, size_t count)
{
	value->source = source;
	value->operations = operations;
	value->operation_count = count;
	return count <= UINT8_MAX;
}

static bool read_base(Dwarf_Frame *frame, struct value_rule *base)
{
	Dwarf_Op *operations;
	size_t count;

	if (dwarf_frame_cfa(frame, &operations, &count) || !count)
		return false;
	if (count == 1 && operations->atom == DW_OP_bregx)
		return set_register(base, operations->number, operations->number2);
	return set_operations(base, VALUE_COMPUTED, operations, count);
}

/* libdw puts a simple rule in `own`, as a short expression; a real one stays in its cache. */
static bool read_value(const Dwarf_Op *operations, size_t count, const Dwarf_Op *own,
		       struct value_rule *value)
{
	bool is_value = operations[count - 1].atom == DW_OP_stack_value;

	count -= is_value;
	if (operations != own)
		return set_operations(value, is_value ? VALUE_COMPUTED : VALUE_SAVED_AT_COMPUTED,
				      operations, count);
	if (operations->atom == DW_OP_regx)
		return set_register(value, operations->number, 0);
	value->source = is_value ? VALUE_NEAR_BASE : VALUE_SAVED_NEAR_BASE;
	return set_offset(value, count > 1 ? operations[1].number : 0);
}

static enum frame_kind read_frame(Dwarf_Frame *frame, struct frame_rule *rule)
{
	bool is_signal;
	int return_register = dwarf_frame_info(frame, NULL, NULL, &is_signal);

	if (return_register < 0 || return_register >= RUBATO_COPY_REGISTERS)
		return FRAME_UNKNOWN;
	rule->return_register = return_register;
	for (int number = 0; number < RUBATO_COPY_REGISTERS; number++) {
		struct value_rule value = { number };
		Dwarf_Op own[3], *operations;
		size_t count;

		if (dwarf_frame_register(frame, number, own, &operations, &count))
			return FRAME_UNKNOWN;
		if (!count && operations && number == return_register)
			return FRAME_OUTERMOST;
		if (!count)
			continue;
		if (!read_value(operations, count, own, &value))
			return FRAME_UNKNOWN;
		rule->saved[rule->count++] = value;
	}
	if (!read_base(frame, &rule->base))
		return FRAME_UNKNOWN;
	return is_signal ? FRAME_SIGNAL : FRAME_CALLED;
}

/* The operations are libdw's, and go with the excerpt. */
static bool keep_operations(struct cfi *cfi, struct value_rule *value)
{
	size_t size = value->operation_count * sizeof(Dwarf_Op);
	u32 before = cfi->expressions.count;
	Dwarf_Op operations[UINT8_MAX];
	struct map_entry *kept;

	if (!value->operations)
		return true;
	memset(operations, 0, size);
	for (int i = 0; i < value->operation_count; i++) {
		operations[i].atom = value->operations[i].atom;
		operations[i].number = value->operations[i].number;
		operations[i].number2 = value->operations[i].number2;
	}
	kept = map_add(&cfi->expressions, operations, size);
	if (!kept)
		return false;
	if (cfi->expressions.count > before)
		cfi->expression_bytes += sizeof(*kept) + size;
	value->operations = (const void *)kept->key;
	return true;
}

static enum frame_kind read_rule(struct cfi *cfi, u64 address, struct frame_rule *rule)
{
	CLEANUP(excerpt) struct excerpt excerpt = { 0 };
	CLEANUP(free) Dwarf_Frame *frame = NULL;
	s64 offset = entries_find(&cfi->entries, address);
	enum frame_kind kind;

	if (offset < 0 || !excerpt_open(&excerpt, cfi->machine, &cfi->entries.frames, offset) ||
	    dwarf_cfi_addrframe(excerpt.cfi, address, &frame))
		return FRAME_UNKNOWN;
	kind = read_frame(frame, rule);
	for (int i = 0; i < rule->count; i++)
		if (!keep_operations(cfi, &rule->saved[i]))
			return FRAME_UNKNOWN;
	return keep_operations(cfi, &rule->base) ? kind : FRAME_UNKNOWN;
}

void cfi_rule(struct cfi *cfi, u64 address, struct frame_rule *rule)
{
	rule->kind = read_rule(cfi, address, rule);
	if (rule->kind == FRAME_UNKNOWN)
		memset(rule, 0, sizeof(*rule));
}

void cfi_release(struct cfi *cfi)
{
	map_release(&cfi->expressions);
	entries_release(&cfi->entries);
}
