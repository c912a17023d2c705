// SPDX-License-Identifier: MIT
/*
 * The module keeps only a time and a word of notes for an open span. So each test of the beginning
 * or of the waiting task runs at the beginning and leaves its result there, and the expression as a
 * whole runs at the end.
 */
#include "daemon/trace/rules/span_rules.h"

#include "daemon/trace/rules/table.h"

struct sender {
	const struct span_trigger *trigger;
	const struct span_shapes *shapes;
	struct table table;
	struct recorder *recorder;
	struct error *error;
};

static bool is_of_beginning(const struct expr_test *test, const struct span_shape *shape)
{
	if (test->source == RUBATO_SOURCE_FIELD || test->source == RUBATO_SOURCE_STRING)
		return shape->origins[test->field].side == SPAN_FROM_BEGIN;
	return test->source != RUBATO_SOURCE_CPU;
}

static enum expr_outcome resolve_at_end(const struct expr_node *leaf, const void *context,
					struct expr_test *test)
{
	const struct span_shape *shape = context;
	enum expr_outcome outcome = expr_resolve(leaf, shape->class, test);
	struct span_origin origin;

	if (leaf->kind == EXPR_EVENT)
		return outcome;
	/* What this shape lacks, another beginning of the same end may have. */
	if (schema_field_index(shape->class, leaf->name.text) < 0 && outcome != EXPR_DEPENDS)
		test->source = RUBATO_SOURCE_NOTES;
	if (is_of_beginning(test, shape)) {
		u64 bit = 1ULL << leaf->leaf;

		*test = (struct expr_test){ RUBATO_SOURCE_NOTES, .mask = bit, .low = bit };
		return EXPR_DEPENDS;
	}
	if (outcome != EXPR_DEPENDS || test->source == RUBATO_SOURCE_CPU)
		return outcome;

	origin = shape->origins[test->field];
	if (origin.side == SPAN_FROM_STEM)
		return expr_text_passes(test, shape->stem) != test->negated ? EXPR_TRUE :
									      EXPR_FALSE;
	/* Only an equation with a negative number is in parts. */
	if (origin.side == SPAN_FROM_DURATION && test->in_parts)
		return leaf->relation == EXPR_EQUAL ? EXPR_FALSE : EXPR_TRUE;
	if (origin.side == SPAN_FROM_DURATION)
		test->source = RUBATO_SOURCE_DURATION;
	test->field = origin.field;
	return outcome;
}

static void start_table(struct sender *sender, const struct span_link *link,
			enum rubato_action action)
{
	struct table *table = &sender->table;
	struct expr_program condition;

	table_init(table, link->class, action, sender->trigger->number);
	for (size_t i = 0; i < ARRAY_SIZE(link->key); i++)
		table->rule.key[i] = table_operand(table, &link->key[i], false);
	if (link->condition) {
		expr_compile(link->condition, link->class, &condition);
		table_require(table, &condition, false);
	}
}

static int send_notes(struct sender *sender, const struct span_link *link,
		      const struct span_shape *shape)
{
	const struct expr *expr = sender->trigger->expr;
	int ret = 0;

	for (u32 i = 0; !ret && i < expr->leaf_count; i++) {
		struct expr_test test;
		enum expr_outcome outcome = expr_resolve(expr->leaves[i], shape->class, &test);

		if (expr->leaves[i]->kind == EXPR_EVENT || outcome == EXPR_FALSE ||
		    !is_of_beginning(&test, shape))
			continue;
		table_init(&sender->table, link->class, RUBATO_ACTION_SPAN_NOTE,
			   sender->trigger->number);
		sender->table.rule.bit = i;
		if (test.source == RUBATO_SOURCE_FIELD || test.source == RUBATO_SOURCE_STRING)
			test.field = shape->origins[test.field].field;
		if (outcome == EXPR_DEPENDS)
			table_require_test(&sender->table, &test, link->edge->waiter_is_key);
		ret = table_send(&sender->table, sender->recorder, sender->error);
	}
	return ret;
}

/* A shape of the link's class that could fire, or NULL. */
static const struct span_shape *find_shape(const struct sender *sender,
					   const struct span_link *link,
					   struct expr_program *at_end)
{
	for (size_t i = 0; i < sender->shapes->count; i++) {
		const struct span_shape *shape = &sender->shapes->shapes[i];

		if (shape->kind != link->kind ||
		    (link->edge->role == SPAN_ENDS ? shape->end : shape->begin) != link->class)
			continue;
		expr_compile_with(sender->trigger->expr, resolve_at_end, shape, at_end);
		if (at_end->first != RUBATO_STEP_REJECT)
			return shape;
	}
	return NULL;
}

static int send_link(struct sender *sender, const struct span_link *link)
{
	static const struct expr_test selected = { RUBATO_SOURCE_SELECTED, .mask = 1, .low = 1 };
	const struct span_shape *shape;
	struct expr_program at_end;
	int ret = 0;

	if (link->edge->role == SPAN_CANCELS) {
		start_table(sender, link, RUBATO_ACTION_SPAN_CANCEL);
	} else if (!(shape = find_shape(sender, link, &at_end))) {
		return 0;
	} else if (link->edge->role == SPAN_ENDS) {
		start_table(sender, link, RUBATO_ACTION_SPAN_END);
		table_require(&sender->table, &at_end, false);
	} else {
		ret = send_notes(sender, link, shape);
		start_table(sender, link, RUBATO_ACTION_SPAN_BEGIN);
		if (link->edge->role == SPAN_BEGINS_UNLESS_OPEN)
			sender->table.rule.request.flags = RUBATO_RULE_KEEP_EARLIER;
		if (sender->trigger->selected_only)
			table_require_test(&sender->table, &selected, link->edge->waiter_is_key);
	}
	if (ret)
		return ret;
	return table_send(&sender->table, sender->recorder, sender->error);
}

int span_rules_send(const struct span_trigger *trigger, const struct span_shapes *shapes,
		    struct recorder *recorder, struct error *error)
{
	CLEANUP(free) struct sender *sender = malloc(sizeof(*sender));
	int ret = 0;

	if (!sender)
		return error_no_memory(error);
	sender->trigger = trigger;
	sender->shapes = shapes;
	sender->recorder = recorder;
	sender->error = error;
	for (size_t i = 0; !ret && i < shapes->link_count; i++)
		if (shapes->links[i].kind == trigger->kind)
			ret = send_link(sender, &shapes->links[i]);
	return ret;
}
