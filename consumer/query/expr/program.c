// SPDX-License-Identifier: MIT
/* From an expression and a class of event to a table of tests. */
#include <fnmatch.h>
#include <strings.h>

#include "consumer/format/schema/address_fields.h"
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

static bool is_text(const struct schema_field *field)
{
	return field->type == SCHEMA_STRING || field->type == SCHEMA_CHARS ||
	       field->type == SCHEMA_COMM;
}

const struct schema_field *expr_find_field(const char *name, const struct schema_class *class,
					   struct expr_test *test)
{
	*test = (struct expr_test){ 0 };
	for (u32 i = 0; i < class->field_count; i++) {
		if (strcasecmp(name, class->fields[i].name))
			continue;
		test->source = is_text(&class->fields[i]) ? RUBATO_SOURCE_STRING :
							    RUBATO_SOURCE_FIELD;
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

/* An IPv6 address is in the field beside that of IPv4. */
const struct schema_field *expr_find_subject(const struct expr_node *leaf,
					     const struct schema_class *class,
					     struct expr_test *test)
{
	const struct schema_field *field = expr_find_field(leaf->name.text, class, test);
	const char *value = leaf->value.text;
	char name[SCHEMA_NAME_MAX + sizeof("_v6")];
	int index;

	if (!field || !value || !field_address_form(field) ||
	    strchr(value, ':') == strrchr(value, ':'))
		return field;
	snprintf(name, sizeof(name), "%s_v6", field->name);
	index = schema_field_index(class, name);
	return index < 0 ? field : expr_find_field(name, class, test);
}

static int check_text(const char *text, const struct schema_field *field,
		      const struct expr_test *test, struct error *error)
{
	size_t most = field->type == SCHEMA_COMM ? RUBATO_COMM_SIZE - 1 : field->length;

	if (test->source == RUBATO_SOURCE_CGROUP && *text && !strchr("/" GLOB_SPECIAL, *text)) {
		error_usage(error, "this never holds: a cgroup's path begins with /");
		error_describe_remedy(error, "write cgroup == '*/%s'", text);
		return EXPR_NEVER;
	}
	if (most && strcspn(text, GLOB_SPECIAL) > most) {
		error_usage(error, "this never holds: %s has at most %zu bytes", field->name, most);
		error_describe_remedy(error, "the kernel cuts it to '%.*s'", (int)most, text);
		return EXPR_NEVER;
	}
	return EXPR_DEPENDS;
}

static int bind_text(const struct expr_node *leaf, const struct schema_field *field,
		     struct expr_test *test, u32 *at, struct error *error)
{
	if (leaf->mask.text || leaf->relation > EXPR_UNEQUAL)
		return error_usage(error, "%s is text, which takes only == and !=", field->name);
	test->text = leaf->value.text;
	test->negated = leaf->relation == EXPR_UNEQUAL;
	*at = leaf->value.at;
	return test->negated ? EXPR_DEPENDS : check_text(test->text, field, test, error);
}

int expr_bind(const struct expr_node *leaf, const struct schema_field *field,
	      struct expr_test *test, u32 *at, struct error *error)
{
	bool is_array = field->type == SCHEMA_ARRAY || field->type == SCHEMA_SEQUENCE;
	struct expr_parts parts;
	int outcome;

	*at = leaf->name.at;
	if (leaf->is_indexed && !is_array)
		return error_usage(error, "%s is no array", field->name);
	if (is_text(field))
		return bind_text(leaf, field, test, at, error);
	outcome = expr_bind_parts(leaf, field, &parts, at, error);
	if (outcome != EXPR_DEPENDS)
		return outcome;
	if (is_array || parts.count > 1) {
		test->in_parts = leaf;
		return outcome;
	}
	test->negated = parts.negated;
	test->mask = parts.items->mask;
	test->low = parts.items->low;
	test->span = parts.items->span;
	return outcome;
}

enum expr_outcome expr_resolve(const struct expr_node *leaf, const struct schema_class *class,
			       struct expr_test *test)
{
	const struct schema_field *field;
	int outcome;
	u32 at;

	if (leaf->kind == EXPR_EVENT)
		return pattern_matches(leaf->name.text, class->name) ? EXPR_TRUE : EXPR_FALSE;
	field = expr_find_subject(leaf, class, test);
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
