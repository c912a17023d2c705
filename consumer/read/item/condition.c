// SPDX-License-Identifier: MIT
#include "consumer/read/item/condition.h"

#include "consumer/read/trace/cgroups.h"

struct compiled {
	u16 first;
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
	compiled = malloc(sizeof(*compiled) + program.count * sizeof(*program.steps));
	if (!compiled)
		return NULL;
	compiled->first = program.first;
	memcpy(compiled->steps, program.steps, program.count * sizeof(*program.steps));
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
		int ret = passes(condition, &step->test, event);

		if (ret < 0)
			return ret;
		next = ret ? step->if_true : step->if_false;
	}
	return next == RUBATO_STEP_ACCEPT;
}
