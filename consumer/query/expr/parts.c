// SPDX-License-Identifier: MIT
/* Tests that take more than one comparison, or that are about some of a field's bytes. */
#include <stdint.h>

#include "consumer/format/schema/address_fields.h"
#include "consumer/query/expr/internal.h"

struct expr_part *expr_parts_add(struct expr_parts *parts, u32 offset, u8 size)
{
	struct expr_part *part = &parts->items[parts->count++];

	*part = (struct expr_part){ .offset = offset,
				    .size = size,
				    .if_true = parts->count,
				    .if_false = RUBATO_STEP_REJECT,
				    .mask = ~0ULL };
	return part;
}

void expr_parts_accept(struct expr_parts *parts)
{
	parts->items[parts->count - 1].if_true = RUBATO_STEP_ACCEPT;
	for (u32 i = parts->accepted; i < parts->count; i++)
		parts->items[i].if_false = parts->count;
	parts->accepted = parts->count;
}

void expr_parts_need(struct expr_parts *parts, u16 least, u16 most)
{
	struct expr_part *part = expr_parts_add(parts, 0, sizeof(u16));

	part->low = least;
	part->span = most - least;
}

static u16 conclude(const struct expr_parts *parts, u16 label, bool negated)
{
	if (label == parts->count)
		return negated ? RUBATO_STEP_ACCEPT : RUBATO_STEP_REJECT;
	return label == RUBATO_STEP_ACCEPT && negated ? RUBATO_STEP_REJECT : label;
}

/* An element that a sequence lacks is like a field that an event lacks: no test of it holds. */
static int bind_element(const struct expr_node *leaf, const struct schema_field *field,
			struct expr_parts *parts, u32 *at, struct error *error)
{
	bool is_counted = field->type == SCHEMA_SEQUENCE;
	u32 length = is_counted ? (UINT16_MAX - sizeof(u16)) / field->size : field->length;
	u32 offset = is_counted ? sizeof(u16) : 0;

	if (leaf->index >= length)
		return error_usage(error, "%s has only the elements 0 to %u", field->name,
				   length - 1);
	if (is_counted) {
		expr_parts_need(parts, leaf->index + 1, UINT16_MAX);
		parts->accepted = parts->count;
	}
	return expr_bind_integer(leaf, field, offset + leaf->index * field->size, parts, at, error);
}

static int bind_any(const struct expr_node *leaf, const struct schema_field *field,
		    struct expr_parts *parts, u32 *at, struct error *error)
{
	if (field->type == SCHEMA_INTEGER)
		return expr_bind_integer(leaf, field, 0, parts, at, error);
	if (leaf->is_indexed)
		return bind_element(leaf, field, parts, at, error);
	if (field_address_form(field))
		return expr_bind_address(leaf, field, parts, at, error);
	error_usage(error, "%s is an array", field->name);
	return error_remedy(error, "test one of its elements, such as %s[0]", field->name);
}

int expr_bind_parts(const struct expr_node *leaf, const struct schema_field *field,
		    struct expr_parts *parts, u32 *at, struct error *error)
{
	int outcome;

	parts->count = parts->accepted = 0;
	parts->negated = false;
	outcome = bind_any(leaf, field, parts, at, error);
	if (outcome < 0)
		return outcome;
	/* Whatever the element's value, it has to be there. */
	if (outcome == EXPR_TRUE && parts->count) {
		parts->items[0].if_true = RUBATO_STEP_ACCEPT;
		return EXPR_DEPENDS;
	}
	for (struct expr_part *part = parts->items; part < parts->items + parts->count; part++) {
		part->if_true = conclude(parts, part->if_true, parts->negated);
		part->if_false = conclude(parts, part->if_false, parts->negated);
	}
	return outcome;
}

void expr_parts_of(const struct expr_test *test, const struct schema_field *field,
		   struct expr_parts *parts)
{
	u32 at;

	expr_bind_parts(test->in_parts, field, parts, &at, NULL);
}

static u64 load(const struct expr_part *part, const u8 *bytes)
{
	u64 value = 0;

	memcpy(&value, bytes + part->offset, part->size);
	return value;
}

bool expr_parts_pass(const struct expr_parts *parts, const u8 *bytes, size_t size)
{
	u16 next = 0;

	while (next < RUBATO_STEP_REJECT) {
		const struct expr_part *part = &parts->items[next];
		bool passes = part->offset + part->size <= size &&
			      (load(part, bytes) & part->mask) - part->low <= part->span;

		next = passes ? part->if_true : part->if_false;
	}
	return next == RUBATO_STEP_ACCEPT;
}
