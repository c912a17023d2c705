// SPDX-License-Identifier: MIT
#include "daemon/trace/rules/stack_rules.h"

#include <strings.h>

#include "consumer/base/text/value.h"
#include "consumer/query/span/kinds.h"
#include "daemon/events/selection.h"

#define DEFAULT_LONG_WAIT_NS (NS_PER_SECOND / 1000)
#define SPAN_PREFIX "span:"

/* These spans get their stacks once they have proved long, and the others as they begin. */
static const u32 waits_of_span[SPAN_KINDS] = {
	[SPAN_OFFCPU] = RUBATO_WAITS_OFFCPU,
	[SPAN_BLOCKED] = RUBATO_WAITS_BLOCKED,
	[SPAN_RUNNABLE] = RUBATO_WAITS_RUNNABLE,
};

static bool selects(const struct pattern_list *list, const char *event)
{
	for (size_t i = 0; i < list->count; i++)
		if (pattern_matches(list->patterns[i], event))
			return true;
	return false;
}

static int add_span(struct stack_rules *stacks, enum span_kind_id kind, struct pattern_list *events,
		    struct error *error)
{
	int ret = pattern_list_add(events, span_kinds[kind].needs, error);

	stacks->waits.kinds |= waits_of_span[kind];
	if (waits_of_span[kind])
		return ret;
	for (const struct span_edge *edge = span_kinds[kind].edges; !ret && edge->events; edge++)
		if (edge->role == SPAN_BEGINS)
			ret = pattern_list_add(&stacks->beginnings, edge->events, error);
	return ret;
}

static int refuse_span(const char *glob, struct error *error)
{
	struct nearest nearest = { .typed = glob };

	for (int kind = 0; kind < SPAN_KINDS; kind++)
		nearest_offer(&nearest, span_kinds[kind].name);
	error_usage(error, "--stacks: no kind of span matches '%s'", glob);
	return nearest_remedy(&nearest, "'man rubato' lists them; span:offcpu is any wait", error);
}

static int add_glob(struct stack_rules *stacks, const char *glob, struct pattern_list *events,
		    struct error *error)
{
	unsigned int kinds = span_kinds_matching(glob);
	int ret = 0;

	if (kinds == 1U << SPAN_FUNCTION)
		return error_usage(error, "--stacks: the calls of a graph have no stacks");
	kinds &= ~(1U << SPAN_FUNCTION);
	if (!kinds && !strncasecmp(glob, SPAN_PREFIX, strlen(SPAN_PREFIX)))
		return refuse_span(glob, error);
	if (!kinds)
		return pattern_list_add(&stacks->typed, glob, error);
	for (int kind = 0; !ret && kind < SPAN_KINDS; kind++)
		if (kinds & 1U << kind)
			ret = add_span(stacks, kind, events, error);
	return ret;
}

/* A task that waits only for a CPU has no waker. */
static int add_wait_events(u32 kinds, struct pattern_list *events, struct error *error)
{
	if (kinds == RUBATO_WAITS_RUNNABLE)
		return pattern_list_add(events, SELECTION_WAITER, error);
	return pattern_list_add(events, SELECTION_WAITER "," SELECTION_WAKER, error);
}

static int parse_waits(struct waits_request *waits, u64 long_ns, struct pattern_list *events,
		       struct error *error)
{
	if (long_ns > RUBATO_LONG_WAIT_MAX)
		return error_usage(error, "--long-wait is at most %s",
				   value_time(RUBATO_LONG_WAIT_MAX).text);
	waits->long_ns = long_ns ?: DEFAULT_LONG_WAIT_NS;
	if (waits->kinds)
		return add_wait_events(waits->kinds, events, error);

	/* For those who name the events with -e, or a set that has them. */
	waits->kinds = RUBATO_WAITS_OFFCPU;
	if (!long_ns || selects(events, SELECTION_WAITER) || selects(events, SELECTION_WAKER) ||
	    event_sets_bring(events->patterns, events->count, SELECTION_WAITER))
		return 0;
	error_usage(error, "--long-wait says which waits get stacks, and none are asked for");
	return error_remedy(error, "add --stacks span:offcpu, span:blocked or span:runnable");
}

int stack_rules_parse(struct stack_rules *stacks, const struct rule_options *options,
		      struct pattern_list *events, struct error *error)
{
	__attribute__((cleanup(pattern_list_clear))) struct pattern_list globs = { 0 };
	int ret = 0;

	for (size_t i = 0; !ret && i < options->stacks.count; i++)
		ret = pattern_list_add(&globs, options->stacks.items[i], error);
	for (size_t i = 0; !ret && i < globs.count; i++)
		ret = add_glob(stacks, globs.patterns[i], events, error);
	if (ret)
		return ret;
	return parse_waits(&stacks->waits, options->long_wait_ns, events, error);
}

void stack_rules_clear(struct stack_rules *stacks)
{
	pattern_list_clear(&stacks->typed);
	pattern_list_clear(&stacks->beginnings);
}

static int check_glob(const char *glob, const struct schema_class **classes, size_t count,
		      struct error *error)
{
	struct nearest nearest = { .typed = glob };

	for (size_t i = 0; i < count; i++) {
		if (pattern_matches(glob, classes[i]->name))
			return 0;
		pattern_offer(&nearest, classes[i]->name);
	}
	for (int kind = 0; kind < SPAN_KINDS; kind++) {
		if (strcasecmp(glob, span_kinds[kind].name + strlen(SPAN_PREFIX)))
			continue;
		error_usage(error, "--stacks: '%s' is a kind of span, and no event", glob);
		return error_remedy(error, "write %s", span_kinds[kind].name);
	}
	error_usage(error, "--stacks: none of the recorded events matches '%s'", glob);
	return nearest_remedy(&nearest, "select it with -e too", error);
}

int stack_rules_check(const struct stack_rules *stacks, const struct schema_class **classes,
		      size_t count, struct error *error)
{
	int ret = 0;

	for (size_t i = 0; !ret && i < stacks->typed.count; i++)
		ret = check_glob(stacks->typed.patterns[i], classes, count, error);
	return ret;
}

bool stack_rules_want(const struct stack_rules *stacks, const struct schema_class *class)
{
	static const char *const always[] = { SELECTION_SAMPLE, SELECTION_WAITER, SELECTION_WAKER };

	for (size_t i = 0; i < ARRAY_SIZE(always); i++)
		if (!strcmp(class->name, always[i]))
			return true;
	return selects(&stacks->typed, class->name) || selects(&stacks->beginnings, class->name);
}
