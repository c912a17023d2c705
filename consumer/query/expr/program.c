// SPDX-License-Identifier: MIT
/* From an expression and a class of event to a table of tests. */
#include <fnmatch.h>
#include <math.h>
#include <strings.h>

#include "consumer/format/schema/pattern.h"
#include "consumer/query/expr/internal.h"

#define CONTEXT_PREFIX "context."

static const struct schema_field context_fields[] = {
	{ .name = "cpu", .size = 4, .is_signed = true },
	{ .name = "tid", .size = 4, .is_signed = true },
	{ .name = "pid", .size = 4, .is_signed = true },
	{ .name = "comm", .type = SCHEMA_COMM },
	{ .name = "cgroup", .type = SCHEMA_STRING },
};

static const enum rubato_source context_sources[] = {
	RUBATO_SOURCE_CPU,  RUBATO_SOURCE_TID,	  RUBATO_SOURCE_PID,
	RUBATO_SOURCE_COMM, RUBATO_SOURCE_CGROUP,
};

const struct schema_field *expr_find_field(const char *name, const struct schema_class *class,
					   struct expr_test *test)
{
	*test = (struct expr_test){ 0 };
	for (u32 i = 0; i < class->field_count; i++) {
		if (strcasecmp(name, class->fields[i].name))
			continue;
		test->source = class->fields[i].type == SCHEMA_INTEGER ? RUBATO_SOURCE_FIELD :
									 RUBATO_SOURCE_STRING;
		test->field = i;
		return &class->fields[i];
	}
	if (!strncasecmp(name, CONTEXT_PREFIX, strlen(CONTEXT_PREFIX)))
		name += strlen(CONTEXT_PREFIX);
	for (size_t i = 0; i < ARRAY_SIZE(context_sources); i++) {
		test->source = context_sources[i];
		if (!strcasecmp(name, context_fields[i].name))
			return &context_fields[i];
	}
	return NULL;
}

/*
 * Numbers compare by their value, with one exception: the kernel declares many a descriptor and
 * flag word unsigned, so `fd == -1` means those bits.
 */
static enum expr_outcome bind_range(struct expr_test *test, enum expr_relation relation,
				    const struct schema_field *field, u64 value, bool negative)
{
	u64 least = field->is_signed ? 1ULL << 63 : 0, most = least - 1;
	bool below = relation == EXPR_LESS || relation == EXPR_LESS_OR_EQUAL;

	if (relation == EXPR_EQUAL || relation == EXPR_UNEQUAL) {
		test->low = negative && !field->is_signed ?
				    value & ~0ULL >> (64 - 8 * field->size) :
				    value;
		test->negated = relation == EXPR_UNEQUAL;
		return EXPR_DEPENDS;
	}
	if (negative && !field->is_signed)
		return below ? EXPR_FALSE : EXPR_TRUE;
	if (!negative && field->is_signed && value > most)
		return below ? EXPR_TRUE : EXPR_FALSE;

	if (relation == EXPR_LESS_OR_EQUAL || relation == EXPR_GREATER) {
		test->low = least;
		test->span = value - least;
		test->negated = relation == EXPR_GREATER;
	} else {
		test->low = value;
		test->span = most - value;
		test->negated = relation == EXPR_LESS;
	}
	return EXPR_DEPENDS;
}

/* A double's bits rise with its distance from zero, so all that lie beyond one are a range. */
static int bind_real(struct expr_test *test, const struct expr_node *leaf, const char *name,
		     struct error *error)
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
	memcpy(&test->low, &value, sizeof(value));
	if (relation <= EXPR_UNEQUAL) {
		test->mask = value == 0 ? ~sign : ~0ULL;
		test->negated = relation == EXPR_UNEQUAL;
		return EXPR_DEPENDS;
	}
	negative = test->low & sign;
	test->negated = below != negative;
	test->low += strict != test->negated;
	test->span = (test->low | ~sign) - test->low;
	return EXPR_DEPENDS;
}

int expr_bind(const struct expr_node *leaf, const struct schema_field *field,
	      struct expr_test *test, u32 *at, struct error *error)
{
	bool negative = false;
	u64 value = 0;

	*at = leaf->name.at;
	if (field->type == SCHEMA_ARRAY || field->type == SCHEMA_SEQUENCE)
		return error_usage(error, "%s is an array, which cannot be compared", field->name);
	if (field->type != SCHEMA_INTEGER) {
		if (leaf->mask.text || leaf->relation > EXPR_UNEQUAL)
			return error_usage(error,
					   "%s is text, which takes only == and !=", field->name);
		test->text = leaf->value.text;
		test->negated = leaf->relation == EXPR_UNEQUAL;
		return EXPR_DEPENDS;
	}

	test->mask = ~0ULL;
	if (field->display == SCHEMA_REAL)
		return bind_real(test, leaf, field->name, error);
	*at = leaf->mask.at;
	if (leaf->mask.text && expr_literal(leaf->mask.text, field, &test->mask, &negative, error))
		return -EINVAL;
	if (leaf->relation == EXPR_ANY_BIT)
		return bind_range(test, EXPR_UNEQUAL, field, 0, false);
	*at = leaf->value.at;
	if (expr_literal(leaf->value.text, field, &value, &negative, error))
		return -EINVAL;
	return bind_range(test, leaf->relation, field, value, negative);
}

enum expr_outcome expr_resolve(const struct expr_node *leaf, const struct schema_class *class,
			       struct expr_test *test)
{
	const struct schema_field *field;
	int outcome;
	u32 at;

	if (leaf->kind == EXPR_EVENT)
		return pattern_matches(leaf->name.text, class->name) ? EXPR_TRUE : EXPR_FALSE;
	field = expr_find_field(leaf->name.text, class, test);
	outcome = field ? expr_bind(leaf, field, test, &at, NULL) : -ENOENT;
	return outcome < 0 ? EXPR_FALSE : outcome;
}

bool expr_text_passes(const struct expr_test *test, const char *text)
{
	return !strcmp(test->text, text) || !fnmatch(test->text, text, 0);
}

struct generator {
	expr_resolver *resolve;
	const void *context;
	struct expr_program *program;
};

/* Works from the last test to the first, so that each step's targets exist. Returns its label. */
static u16 generate(const struct generator *generator, const struct expr_node *node, u16 if_true,
		    u16 if_false)
{
	struct expr_program *program = generator->program;
	struct expr_test test;
	enum expr_outcome outcome;
	bool negated;

	if (if_true == if_false)
		return if_true;
	if (node->kind == EXPR_NOT)
		return generate(generator, node->left, if_false, if_true);
	if (node->kind == EXPR_AND)
		return generate(generator, node->left,
				generate(generator, node->right, if_true, if_false), if_false);
	if (node->kind == EXPR_OR)
		return generate(generator, node->left, if_true,
				generate(generator, node->right, if_true, if_false));

	outcome = generator->resolve(node, generator->context, &test);
	if (outcome != EXPR_DEPENDS)
		return outcome == EXPR_TRUE ? if_true : if_false;
	negated = test.negated;
	test.negated = false;
	program->steps[program->count] = (struct expr_step){ test, negated ? if_false : if_true,
							     negated ? if_true : if_false };
	return program->count++;
}

static u16 renumber(u16 label, u16 entry)
{
	return label >= RUBATO_STEP_REJECT ? label : entry - label;
}

void expr_compile_with(const struct expr *expr, expr_resolver *resolve, const void *context,
		       struct expr_program *program)
{
	struct expr_program backward;
	const struct generator generator = { resolve, context, &backward };
	u16 entry;

	backward.count = 0;
	entry = generate(&generator, expr->root, RUBATO_STEP_ACCEPT, RUBATO_STEP_REJECT);
	program->first = renumber(entry, entry);
	program->count = entry >= RUBATO_STEP_REJECT ? 0 : entry + 1;
	for (u16 i = 0; i < program->count; i++) {
		struct expr_step *step = &program->steps[i];

		*step = backward.steps[entry - i];
		step->if_true = renumber(step->if_true, entry);
		step->if_false = renumber(step->if_false, entry);
	}
}

static enum expr_outcome resolve_in_class(const struct expr_node *leaf, const void *class,
					  struct expr_test *test)
{
	return expr_resolve(leaf, class, test);
}

void expr_compile(const struct expr *expr, const struct schema_class *class,
		  struct expr_program *program)
{
	expr_compile_with(expr, resolve_in_class, class, program);
}
