// SPDX-License-Identifier: GPL-2.0-only
/* Works out, once, all that span.c need not work out for each event. No probe runs the rule yet. */
#include <linux/hash.h>
#include <linux/slab.h>

#include "kmod/rules/marks.h"
#include "kmod/rules/trigger.h"

/* The counts below which no way through the tests leads to acceptance. */
static u64 too_short_for(struct rubato_rule *rule, bool unnoted)
{
	u64 ns;

	for (int i = rule->test_count - 1; i >= 0; i--) {
		struct rubato_test *test = &rule->tests[i];
		u64 if_true = test->if_true->least_ns;
		u64 if_false = test->if_false->least_ns;

		if (test->operand.source == RUBATO_SOURCE_DURATION && test->mask == U64_MAX) {
			if (rubato_test_holds(test, 0))
				if_false = max(if_false, test->low + test->span);
			else
				if_true = max(if_true, test->low);
		}
		if (unnoted && test->operand.source == RUBATO_SOURCE_NOTES)
			test->least_ns = rubato_test_holds(test, 0) ? if_true : if_false;
		else
			test->least_ns = min(if_true, if_false);
	}
	ns = min(rule->first->least_ns, U64_MAX >> RUBATO_SPAN_SHIFT);
	return div_u64(ns << RUBATO_SPAN_SHIFT, rule->triggers->mult);
}

static int prepare_marks(struct rubato_rule *rule)
{
	struct rubato_marks **marks = &rule->triggers->marks[rule->trigger];

	if (!*marks) /* Pairs with rubato_triggers_forget(). */
		smp_store_release(marks, kvzalloc(sizeof(**marks), GFP_KERNEL));
	rule->marks = *marks;
	return *marks ? 0 : -ENOMEM;
}

static int prepare_spans(struct rubato_rule *rule)
{
	struct rubato_span **spans = &rule->triggers->spans[rule->trigger];
	const struct rubato_operand *key = &rule->key[0].operand;

	if (rule->triggers->steady && rule->key[1].operand.source == RUBATO_SOURCE_NONE) {
		rule->key_is_tid = key->source == RUBATO_SOURCE_TID && !key->flags;
		if (key->size == sizeof(u32))
			rule->key_end = rule->key[0].end;
	}
	rule->key_is_on_cpu = rule->triggers->steady &&
			      rule->key[1].operand.source == RUBATO_SOURCE_CPU &&
			      !rule->key[1].operand.flags;
	rule->too_short = too_short_for(rule, false);
	rule->too_short_unnoted = too_short_for(rule, true);
	if (!*spans) /* Likewise. */
		smp_store_release(spans, kvcalloc(RUBATO_SPANS, sizeof(**spans), GFP_KERNEL));
	rule->spans = *spans;
	return *spans ? 0 : -ENOMEM;
}

/* If a beginning's last test is that its task is selected, and there is no way round it. */
static void adopt_selection(struct rubato_rule *begin)
{
	struct rubato_test *test, *last = &begin->tests[begin->test_count - 1];

	if (last->operand.source != RUBATO_SOURCE_SELECTED || last->if_true != RUBATO_ACCEPT ||
	    last->if_false != RUBATO_REJECT || rubato_test_holds(last, 0) ||
	    !rubato_test_holds(last, 1))
		return;
	for (test = begin->tests; test < last; test++)
		if (test->if_true == RUBATO_ACCEPT || test->if_false == RUBATO_ACCEPT)
			return;
	for (test = begin->tests; test < last; test++) {
		test->if_true = test->if_true == last ? RUBATO_ACCEPT : test->if_true;
		test->if_false = test->if_false == last ? RUBATO_ACCEPT : test->if_false;
	}
	begin->first = begin->first == last ? RUBATO_ACCEPT : begin->first;
	begin->asks = true;
	begin->asks_other = last->operand.flags & RUBATO_OPERAND_OTHER;
	begin->asks_selected = true;
}

/* Whether the note tests nothing but one task: the current one, or the event's other. */
static bool is_about_task(const struct rubato_rule *note, bool other)
{
	for (unsigned int i = 0; i < note->test_count; i++) {
		const struct rubato_operand *operand = &note->tests[i].operand;

		if (operand->source == RUBATO_SOURCE_FIELD ||
		    operand->source == RUBATO_SOURCE_CPU ||
		    operand->source == RUBATO_SOURCE_STRING ||
		    !!(operand->flags & RUBATO_OPERAND_OTHER) != other)
			return false;
	}
	return note->test_count;
}

/* Moves the notes of a list into a beginning, which runs them only if it opens a span. */
static void adopt_notes(struct rubato_rule *begin, struct rubato_rule **place)
{
	begin->digest = begin->asks_selected ? GOLDEN_RATIO_64 : 0;
	while (*place) {
		struct rubato_rule *note = *place, **list = &begin->notes;

		if (note->action != RUBATO_ACTION_SPAN_NOTE) {
			place = &note->next;
			continue;
		}
		if (!begin->asks)
			begin->asks_other = is_about_task(note, true);
		if (is_about_task(note, begin->asks_other)) {
			list = &begin->task_notes;
			begin->asks = true;
			begin->digest += note->digest;
		}
		*place = note->next;
		note->next = *list;
		*list = note;
	}
	begin->digest |= 1;
}

/* Saves looking the span up twice, if the list ends by cancelling the one that is to begin. */
static void adopt_cancel(struct rubato_rule *begin, struct rubato_rule **place)
{
	struct rubato_rule *last;

	while (*place && (*place)->next)
		place = &(*place)->next;
	last = *place;
	if (!last || last->action != RUBATO_ACTION_SPAN_CANCEL || last->first != RUBATO_ACCEPT ||
	    last->trigger != begin->trigger || (begin->flags & RUBATO_RULE_KEEP_EARLIER) ||
	    memcmp(last->segments, begin->segments, sizeof(last->segments)))
		return;
	for (int i = 0; i < ARRAY_SIZE(last->key); i++)
		if (memcmp(&last->key[i].operand, &begin->key[i].operand,
			   sizeof(last->key[i].operand)))
			return;
	begin->cancels = true;
	*place = NULL;
	kfree(last);
}

/* `earlier` is the list of the event's rules so far. */
int rubato_trigger_prepare(struct rubato_trace *trace, struct rubato_rule *rule,
			   struct rubato_rule **earlier)
{
	int error = rubato_triggers_allocate(trace);

	rule->triggers = trace->triggers;
	rule->key_end = U32_MAX;
	if (error || rule->action < RUBATO_ACTION_SPAN_BEGIN)
		return error;
	if (rule->action == RUBATO_ACTION_SPAN_BEGIN) {
		if (rule->test_count)
			adopt_selection(rule);
		adopt_notes(rule, earlier);
	}
	if (rule->id == RUBATO_ID_MARK)
		return prepare_marks(rule);
	if (rule->action == RUBATO_ACTION_SPAN_BEGIN)
		adopt_cancel(rule, earlier);
	return prepare_spans(rule);
}
