// SPDX-License-Identifier: MIT
#include "daemon/trace/rules/table.h"

#include <stdint.h>

static const char too_large[] = "it has too many tests, or too much text";
static const char too_deep[] = "the field lies too deep in the event";

void table_init(struct table *table, const struct schema_class *class, enum rubato_action action,
		unsigned int trigger)
{
	table->class = class;
	table->rule = (struct rubato_add_rule){ .id = class ? class->id : 0,
						.action = action,
						.trigger = trigger };
	table->fault = NULL;
}

/* Describes the way to the field, and returns where it is. */
static struct rubato_operand locate(struct table *table, u32 index)
{
	struct rubato_operand operand = { 0 };
	u32 offset = 0;

	for (const struct schema_field *field = table->class->fields;
	     field < table->class->fields + index; field++) {
		if (field->type == SCHEMA_INTEGER)
			offset += field->size;
		else if (field->type == SCHEMA_ARRAY)
			offset += field->length * field->size;
		else if (field->type == SCHEMA_CHARS)
			offset += field->length;
		if (field->type != SCHEMA_STRING && field->type != SCHEMA_SEQUENCE)
			continue;
		if (operand.segment == RUBATO_SEGMENTS_MAX) {
			table->fault = too_deep;
			break;
		}
		table->rule.segments[operand.segment++] = (struct rubato_segment_shape){
			offset, field->type == SCHEMA_SEQUENCE ? field->size : 0
		};
		offset = 0;
	}
	operand.offset = offset;
	return operand;
}

/* Of the tasks that a fast probe names, these are the current one. */
static bool is_current(const struct schema_class *class, const struct schema_field *comm)
{
	return !comm->task || !strcmp(comm->task, "prev_pid") ||
	       !strcmp(comm->task, "parent_pid") ||
	       !strcmp(class->name, "sched:sched_process_exit");
}

struct rubato_operand table_operand(struct table *table, const struct expr_test *test,
				    bool of_other)
{
	const struct schema_field *field;
	struct rubato_operand operand;

	if (test->source != RUBATO_SOURCE_FIELD && test->source != RUBATO_SOURCE_STRING)
		return (struct rubato_operand){ test->source, of_other ? RUBATO_OPERAND_OTHER : 0 };
	field = &table->class->fields[test->field];
	if (field->type == SCHEMA_COMM)
		return (struct rubato_operand){ RUBATO_SOURCE_COMM,
						is_current(table->class, field) ?
							0 :
							RUBATO_OPERAND_OTHER };

	operand = locate(table, test->field);
	operand.source = test->source;
	operand.size = field->size;
	operand.flags = field->is_signed ? RUBATO_OPERAND_SIGNED : 0;
	return operand;
}

static struct rubato_step *add_step(struct table *table, struct rubato_operand operand, u16 if_true,
				    u16 if_false)
{
	struct rubato_step *step;

	if (table->rule.step_count == RUBATO_STEPS_MAX) {
		table->fault = too_large;
		table->rule.step_count--;
	}
	step = &table->steps[table->rule.step_count++];
	*step = (struct rubato_step){ operand, if_true, if_false };
	return step;
}

static u32 add_glob(struct table *table, const char *text, bool literally)
{
	char glob[2 * RUBATO_GLOB_MAX + 1], *end = glob;
	u32 at = table->rule.globs_size;

	for (; *text && end < glob + RUBATO_GLOB_MAX; text++) {
		if (literally && strchr(GLOB_SPECIAL, *text))
			*end++ = '\\';
		/* The kernel knows only one spelling of a class's complement. */
		*end = !literally && *text == '^' && end > glob && end[-1] == '[' ? '!' : *text;
		end++;
	}
	*end++ = '\0';
	if (end - glob > RUBATO_GLOB_MAX || at + (end - glob) > sizeof(table->globs)) {
		table->fault = too_large;
		return 0;
	}
	memcpy(table->globs + at, glob, end - glob);
	table->rule.globs_size += end - glob;
	return at;
}

static unsigned int steps_for(const struct table *table, const struct expr_test *test)
{
	struct expr_parts parts;

	if (test->in_parts) {
		expr_parts_of(test, &table->class->fields[test->field], &parts);
		return parts.count;
	}
	/* Without '[' or a backslash, a glob matches its own text anyway. */
	return test->text && strpbrk(test->text, "[\\") ? 2 : 1;
}

static u16 part_target(u16 label, u16 first, u16 if_true, u16 if_false)
{
	if (label < RUBATO_STEP_REJECT)
		return first + label;
	return label == RUBATO_STEP_ACCEPT ? if_true : if_false;
}

static void add_parts(struct table *table, const struct expr_test *test,
		      struct rubato_operand whole, u16 if_true, u16 if_false)
{
	u16 first = table->rule.step_count;
	struct expr_parts parts;

	expr_parts_of(test, &table->class->fields[test->field], &parts);
	for (const struct expr_part *part = parts.items; part < parts.items + parts.count; part++) {
		struct rubato_operand operand = { whole.source, 0, part->size, whole.segment,
						  whole.offset + part->offset };
		struct rubato_step *step = add_step(
			table, operand, part_target(part->if_true, first, if_true, if_false),
			part_target(part->if_false, first, if_true, if_false));

		if (operand.offset < whole.offset)
			table->fault = too_deep;
		step->mask = part->mask;
		step->low = part->low;
		step->span = part->span;
	}
}

/* What has passed so far goes on to the steps that come next. */
static u16 continue_here(struct table *table)
{
	u16 next = table->rule.step_count;

	for (struct rubato_step *step = table->steps; step < table->steps + next; step++) {
		step->if_true = step->if_true == RUBATO_STEP_ACCEPT ? next : step->if_true;
		step->if_false = step->if_false == RUBATO_STEP_ACCEPT ? next : step->if_false;
	}
	return next;
}

void table_require(struct table *table, const struct expr_program *program, bool of_other)
{
	u16 places[EXPR_LEAVES_MAX + 1];

	if (program->first == RUBATO_STEP_ACCEPT)
		return;
	places[0] = continue_here(table);
	if (program->first == RUBATO_STEP_REJECT)
		add_step(table, (struct rubato_operand){ 0 }, RUBATO_STEP_REJECT,
			 RUBATO_STEP_REJECT);
	for (u16 i = 0; i < program->count; i++)
		places[i + 1] = places[i] + steps_for(table, &program->steps[i].test);

	for (u16 i = 0; i < program->count; i++) {
		const struct expr_step *from = &program->steps[i];
		const struct expr_test *test = &from->test;
		struct rubato_operand operand = table_operand(table, test, of_other);
		u16 if_true = from->if_true < RUBATO_STEP_REJECT ? places[from->if_true] :
								   from->if_true;
		u16 if_false = from->if_false < RUBATO_STEP_REJECT ? places[from->if_false] :
								     from->if_false;
		struct rubato_step *step;

		if (test->in_parts) {
			add_parts(table, test, operand, if_true, if_false);
			continue;
		}
		if (steps_for(table, test) == 2)
			add_step(table, operand, if_true, places[i] + 1)->low =
				add_glob(table, test->text, true);
		step = add_step(table, operand, if_true, if_false);
		step->mask = test->mask;
		step->low = test->text ? add_glob(table, test->text, false) : test->low;
		step->span = test->span;
	}
}

void table_require_test(struct table *table, const struct expr_test *test, bool of_other)
{
	struct expr_program program;

	program.first = 0;
	program.count = 1;
	program.steps[0] =
		(struct expr_step){ *test, test->negated ? RUBATO_STEP_REJECT : RUBATO_STEP_ACCEPT,
				    test->negated ? RUBATO_STEP_ACCEPT : RUBATO_STEP_REJECT };
	table_require(table, &program, of_other);
}

void table_require_any(struct table *table, enum rubato_source source, char *const *globs,
		       size_t count)
{
	u16 first = count ? continue_here(table) : 0;

	for (size_t i = 0; i < count; i++)
		add_step(table, (struct rubato_operand){ source }, RUBATO_STEP_ACCEPT,
			 i + 1 < count ? first + i + 1 : RUBATO_STEP_REJECT)
			->low = add_glob(table, globs[i], false);
}

int table_send(struct table *table, struct recorder *recorder, struct error *error)
{
	const char *what = table->class ? table->class->name : "the selection of tasks";
	int ret;

	if (table->fault)
		return error_usage(error, "the kernel cannot test %s like that: %s", what,
				   table->fault);
	table->rule.steps = (uintptr_t)table->steps;
	table->rule.globs = (uintptr_t)table->globs;
	ret = recorder->ops->add_rule(recorder, &table->rule);
	if (ret == -ENOSPC)
		return error_usage(error, "%s gets more rules than the module keeps", what);
	return ret ? error_errno(error, ret, "the recorder refuses the rule for %s", what) : 0;
}
