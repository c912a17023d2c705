// SPDX-License-Identifier: MIT
#include "consumer/read/item/condition.h"

#include "consumer/read/trace/cgroups.h"

struct compiled {
	u16 first;
	struct expr_parts *parts; /* one for each step, behind them; or NULL if none is in parts */
	struct expr_step steps[];
};

struct condition {
	const struct expr *expr;
	const struct rubato_trace *trace;
	struct compiled **by_type; /* each when its first event comes */
	size_t type_count;
};

int condition_check(const struct expr *expr, const struct rubato_trace *trace, unsigned int kinds,
		    struct error *error)
{
	CLEANUP(free)
	const struct schema_class **classes = calloc(trace->type_count + 1, sizeof(void *));
	size_t count = 0;

	if (!classes)
		return error_no_memory(error);
	kinds |= condition_span_kinds(expr);
	for (u32 i = 0; i < trace->type_count; i++) {
		const struct schema_class *class = trace->types[i]->class;

		if (class->id >= RUBATO_ID_FIRST_EVENT &&
		    !(span_kinds_matching(class->name) & ~kinds))
			classes[count++] = class;
	}
	return expr_check(expr, classes, count, error);
}

unsigned int condition_span_kinds(const struct expr *expr)
{
	unsigned int kinds = 0;

	for (u32 i = 0; expr && i < expr->leaf_count; i++)
		if (expr->leaves[i]->kind == EXPR_EVENT)
			kinds |= span_kinds_matching(expr->leaves[i]->name.text);
	return kinds;
}

struct condition *condition_new(const struct expr *expr, const struct rubato_trace *trace)
{
	struct condition *condition = calloc(1, sizeof(*condition));

	if (condition)
		*condition = (struct condition){ expr, trace };
	return condition;
}

void condition_free(struct condition *condition)
{
	if (!condition)
		return;
	for (size_t i = 0; i < condition->type_count; i++)
		free(condition->by_type[i]);
	free(condition->by_type);
	free(condition);
}

static const struct compiled *compile(struct condition *condition, const struct record_type *type)
{
	struct expr_program program;
	struct compiled *compiled;
	size_t size, parted = 0;

	if (type->index >= condition->type_count) {
		struct compiled **grown = reallocarray(condition->by_type, type->index + 1,
						       sizeof(void *));

		if (!grown)
			return NULL;
		condition->by_type = grown;
		while (condition->type_count <= type->index)
			grown[condition->type_count++] = NULL;
	}
	expr_compile(condition->expr, type->class, &program);
	for (u16 i = 0; i < program.count; i++)
		parted = program.steps[i].test.in_parts ? program.count : parted;
	size = sizeof(*compiled) + program.count * sizeof(*program.steps);
	compiled = calloc(1, size + parted * sizeof(*compiled->parts));
	if (!compiled)
		return NULL;
	compiled->first = program.first;
	memcpy(compiled->steps, program.steps, program.count * sizeof(*program.steps));
	compiled->parts = parted ? (void *)compiled + size : NULL;
	for (size_t i = 0; i < parted; i++) {
		const struct expr_test *test = &program.steps[i].test;

		if (test->in_parts)
			expr_parts_of(test, &type->class->fields[test->field], &compiled->parts[i]);
	}
	return condition->by_type[type->index] = compiled;
}

u64 condition_operand(const struct expr_test *test, const struct rubato_item *event)
{
	switch (test->source) {
	case RUBATO_SOURCE_FIELD:
		return field_number(event, test->field);
	case RUBATO_SOURCE_CPU:
		return event->cpu;
	case RUBATO_SOURCE_TID:
		return event->task->tid;
	case RUBATO_SOURCE_PID:
		return event->task->pid;
	default:
		return 0;
	}
}

static bool parts_pass(const struct expr_parts *parts, const struct rubato_item *event, u32 index)
{
	const struct schema_field *field = &event->type->class->fields[index];
	struct field_value value = field_get(event, index);
	size_t lead = field->type == SCHEMA_SEQUENCE ? sizeof(u16) : 0;

	if (field->type == SCHEMA_INTEGER)
		return expr_parts_pass(parts, (const u8 *)&value.number, field->size);
	return expr_parts_pass(parts, value.data - lead, lead + value.length * field->size);
}

static int passes(const struct condition *condition, const struct expr_test *test,
		  const struct rubato_item *event)
{
	CLEANUP(free) char *copy = NULL;
	struct field_value value;

	if (!test->text)
		return (condition_operand(test, event) & test->mask) - test->low <= test->span;
	if (test->source == RUBATO_SOURCE_COMM)
		return expr_text_passes(test, event->task->comm);
	if (test->source == RUBATO_SOURCE_CGROUP)
		return expr_text_passes(test, cgroups_path(condition->trace->cgroups, event->task));

	value = field_get(event, test->field);
	if (event->type->class->fields[test->field].type != SCHEMA_CHARS)
		return expr_text_passes(test, value.data ? (const char *)value.data : "");
	copy = strndup((const char *)value.data, value.length);
	return copy ? expr_text_passes(test, copy) : -ENOMEM;
}

int condition_holds(struct condition *condition, const struct rubato_item *event)
{
	u32 index = event->type->index;
	const struct compiled *compiled = index < condition->type_count ?
						  condition->by_type[index] :
						  NULL;
	u16 next;

	if (unlikely(!compiled) && !(compiled = compile(condition, event->type)))
		return -ENOMEM;
	for (next = compiled->first; next < RUBATO_STEP_REJECT;) {
		const struct expr_step *step = &compiled->steps[next];
		int ret = unlikely(step->test.in_parts) ?
				  parts_pass(&compiled->parts[next], event, step->test.field) :
				  passes(condition, &step->test, event);

		if (ret < 0)
			return ret;
		next = ret ? step->if_true : step->if_false;
	}
	return next == RUBATO_STEP_ACCEPT;
}
