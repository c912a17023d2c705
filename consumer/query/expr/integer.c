// SPDX-License-Identifier: MIT
/* From a comparison with a number to the ranges of a field's bits that pass it. */
#include <math.h>
#include <stdint.h>

#include "consumer/format/schema/syscall_fields.h"
#include "consumer/query/expr/internal.h"

struct comparison {
	const struct expr_node *leaf;
	const struct schema_field *field;
	u32 offset;
	u64 bits; /* those of the field that count */
	bool is_signed;
	u64 mask;
	u64 value;
	bool negative;
	struct expr_parts *parts;
	struct error *error;
};

static u64 sign_bit(const struct comparison *comparison)
{
	return comparison->bits ^ comparison->bits >> 1;
}

static int never(const struct comparison *comparison)
{
	const char *name = comparison->field->name;
	unsigned long long sign = sign_bit(comparison);

	if (comparison->leaf->mask.text)
		error_usage(comparison->error,
			    "this never holds: %s & %s keeps only the bits %#llx", name,
			    comparison->leaf->mask.text, (unsigned long long)comparison->mask);
	else if (comparison->is_signed)
		error_usage(comparison->error, "this never holds: %s goes from -%llu to %llu", name,
			    sign, sign - 1);
	else
		error_usage(comparison->error, "this never holds: %s goes from 0 to %llu", name,
			    (unsigned long long)comparison->bits);
	return EXPR_NEVER;
}

static void accept_range(const struct comparison *comparison, u64 low, u64 high)
{
	struct expr_part *part = expr_parts_add(comparison->parts, comparison->offset,
						comparison->field->size);

	part->mask = comparison->mask;
	part->low = low;
	part->span = high - low;
	expr_parts_accept(comparison->parts);
}

static bool fits_below_zero(const struct comparison *comparison)
{
	return -comparison->value <= sign_bit(comparison);
}

/* Equal numbers have the same bits, whichever sign the kernel has declared the field with. */
static int bind_equal(const struct comparison *comparison)
{
	bool negated = comparison->leaf->relation != EXPR_EQUAL;
	u64 value = comparison->value & comparison->bits;
	bool fits = comparison->negative ? fits_below_zero(comparison) : value == comparison->value;

	if (!fits || value & ~comparison->mask)
		return negated ? EXPR_TRUE : never(comparison);
	comparison->parts->negated = negated;
	accept_range(comparison, value, value);
	/* An int that was passed in a register, or by a 32-bit program, has zeros above it. */
	if (comparison->negative && !comparison->is_signed && comparison->mask == ~0ULL &&
	    (s64)value >= INT32_MIN)
		accept_range(comparison, (u32)value, (u32)value);
	return EXPR_DEPENDS;
}

/* Ranks number the field's values from its least, so that signed and unsigned ones are alike. */
static int bind_order(const struct comparison *comparison)
{
	enum expr_relation relation = comparison->leaf->relation;
	bool below = relation == EXPR_LESS || relation == EXPR_LESS_OR_EQUAL;
	bool with_lower = relation == EXPR_LESS_OR_EQUAL || relation == EXPR_GREATER;
	u64 zero = comparison->is_signed ? sign_bit(comparison) & comparison->mask : 0;
	u64 rank = comparison->value + zero, first_upper = rank + with_lower;
	bool all_upper = comparison->negative ? -comparison->value > zero || !first_upper :
						!zero && !rank && !with_lower;
	bool all_lower = !comparison->negative && (comparison->value > comparison->mask - zero ||
						   (with_lower && rank == comparison->mask));

	if (all_upper || all_lower)
		return below == all_lower ? EXPR_TRUE : never(comparison);
	/* Of the two sides, one lies on one side of zero, and so is one range of bits. */
	if (first_upper < zero) {
		comparison->parts->negated = !below;
		accept_range(comparison, zero, zero + first_upper - 1);
	} else {
		comparison->parts->negated = below;
		accept_range(comparison, first_upper - zero, comparison->mask - zero);
	}
	return EXPR_DEPENDS;
}

/* A double's bits rise with its distance from zero, so all that lie beyond one are a range. */
static int bind_real(struct expr_part *part, bool *negated, const struct expr_node *leaf,
		     const char *name, struct error *error)
{
	const u64 sign = 1ULL << 63;
	enum expr_relation relation = leaf->relation;
	bool below = relation == EXPR_LESS || relation == EXPR_LESS_OR_EQUAL, negative;
	bool strict = relation == EXPR_LESS || relation == EXPR_GREATER;
	char *end;
	double value;

	if (leaf->mask.text || relation == EXPR_ANY_BIT)
		return error_usage(error, "%s is a real number, which has no bits to test", name);
	value = strtod(leaf->value.text, &end);
	if (*end || end == leaf->value.text || isnan(value))
		return error_usage(error, "%s is a number, and '%s' is none", name,
				   leaf->value.text);
	/* Of the two zeros, take the one on whose side the strict range lies. */
	if (value == 0)
		value = relation > EXPR_UNEQUAL && below == strict ? -0.0 : 0.0;
	memcpy(&part->low, &value, sizeof(value));
	if (relation <= EXPR_UNEQUAL) {
		part->mask = value == 0 ? ~sign : ~0ULL;
		*negated = relation == EXPR_UNEQUAL;
		return EXPR_DEPENDS;
	}
	negative = part->low & sign;
	*negated = below != negative;
	part->low += strict != *negated;
	part->span = (part->low | ~sign) - part->low;
	return EXPR_DEPENDS;
}

static void take_type(struct comparison *comparison)
{
	const struct schema_field *field = comparison->field;
	bool is_descriptor = field->size >= sizeof(s32) && syscall_field_is_descriptor(field);

	/* The kernel declares many a descriptor unsigned, or long, and then reads it as an int. */
	comparison->bits = is_descriptor ? UINT32_MAX : ~0ULL >> (64 - 8 * field->size);
	comparison->is_signed = is_descriptor || field->is_signed;
	comparison->mask = comparison->bits;
}

static int take_mask(struct comparison *comparison)
{
	const char *word = comparison->leaf->mask.text, *name = comparison->field->name;
	bool negative;

	if (expr_literal(word, comparison->field, &comparison->mask, &negative, comparison->error))
		return -EINVAL;
	comparison->mask &= comparison->bits;
	if (comparison->mask || comparison->leaf->relation != EXPR_ANY_BIT)
		return 0;
	error_usage(comparison->error, "this never holds: %s has none of the bits of %s", word,
		    name);
	error_describe_remedy(comparison->error,
			      "for a name that stands for 0, write something like (%s & 3) == %s",
			      name, word);
	return EXPR_NEVER;
}

int expr_bind_integer(const struct expr_node *leaf, const struct schema_field *field, u32 offset,
		      struct expr_parts *parts, u32 *at, struct error *error)
{
	struct comparison comparison = { leaf, field, offset, .parts = parts, .error = error };
	int ret;

	if (field->display == SCHEMA_REAL) {
		ret = bind_real(expr_parts_add(parts, offset, field->size), &parts->negated, leaf,
				field->name, error);
		expr_parts_accept(parts);
		return ret;
	}
	take_type(&comparison);
	*at = leaf->mask.at;
	ret = leaf->mask.text ? take_mask(&comparison) : 0;
	if (ret)
		return ret;
	if (leaf->relation == EXPR_ANY_BIT)
		return bind_equal(&comparison);
	*at = leaf->value.at;
	if (expr_literal(leaf->value.text, field, &comparison.value, &comparison.negative, error))
		return -EINVAL;
	return leaf->relation <= EXPR_UNEQUAL ? bind_equal(&comparison) : bind_order(&comparison);
}
