// SPDX-License-Identifier: MIT
#include "daemon/trace/rules/rules.h"

#include <strings.h>

#include "common/payload.h"
#include "consumer/format/schema/layout.h"
#include "consumer/format/schema/pattern.h"
#include "consumer/read/item/condition.h"
#include "daemon/events/selection.h"
#include "daemon/trace/rules/span_rules.h"
#include "daemon/trace/rules/stack_rules.h"
#include "daemon/trace/rules/table.h"
#include "daemon/trace/rules/tasks.h"

#define BOTH_STACKS (RUBATO_RULE_KERNEL_STACK | RUBATO_RULE_USER_STACK)
#define OOPS "oops"

struct rules {
	const struct rule_options *options;
	struct pattern_list events;
	struct pattern_list graphs;
	struct option_strings event_strings;
	struct stack_rules stacks;
	struct expr *where;
	struct expr *triggers[RUBATO_TRIGGERS_MAX]; /* NULL for an oops */
	bool oops;
};

/*
 * The task filters leave these whole: whoever kept a task waiting must stay visible. The module
 * itself selects the events of long waits, by the task that waited.
 */
static const char *const unfiltered[] = {
	"sched:*",	     "irq:*",	       "irq_vectors:*",	   "ipi:*",
	"power:*",	     "rubato:mark",    "block:block_rq_*", "block:block_bio_*",
	"block:block_split", SELECTION_WAITER, SELECTION_WAKER,	   "rubato:steal",
	"machine:*",	     "thermal:*",      "devfreq:*",
};

void rules_free(struct rules *rules)
{
	if (!rules)
		return;
	pattern_list_clear(&rules->events);
	pattern_list_clear(&rules->graphs);
	stack_rules_clear(&rules->stacks);
	expr_free(rules->where);
	for (size_t i = 0; i < ARRAY_SIZE(rules->triggers); i++)
		expr_free(rules->triggers[i]);
	free(rules);
}

/* Parsing */

static int want_spans(struct rules *rules, unsigned int kinds, struct error *error)
{
	int ret = 0;

	for (int kind = 0; !ret && kind < SPAN_KINDS; kind++)
		if (kinds & 1U << kind && span_kinds[kind].needs)
			ret = pattern_list_add(&rules->events, span_kinds[kind].needs, error);
	return ret;
}

static int want(struct rules *rules, const char *glob, struct error *error)
{
	unsigned int kinds = span_kinds_matching(glob);

	return kinds ? want_spans(rules, kinds, error) :
		       pattern_list_add(&rules->events, glob, error);
}

/* An event that is named only to be ruled out need not be recorded. */
static int want_named(struct rules *rules, const struct expr_node *node, bool negated,
		      struct error *error)
{
	int ret;

	if (!node)
		return 0;
	if (node->kind == EXPR_EVENT && !negated)
		return want(rules, node->name.text, error);
	ret = want_named(rules, node->left, negated != (node->kind == EXPR_NOT), error);
	if (ret)
		return ret;
	return want_named(rules, node->right, negated, error);
}

static int parse_trigger(struct rules *rules, size_t number, struct error *error)
{
	struct expr **trigger = &rules->triggers[number];
	int ret = expr_parse(rules->options->triggers.items[number], trigger, error);
	unsigned int kinds = ret ? 0 : condition_span_kinds(*trigger);

	if (ret)
		return ret;
	if ((*trigger)->root->kind == EXPR_EVENT &&
	    !strcasecmp((*trigger)->root->name.text, OOPS)) {
		expr_free(TAKE(*trigger));
		rules->oops = true;
		return 0;
	}
	if (kinds & 1U << SPAN_COUNTER) {
		error_usage(error, "span:counter is made when a trace is read");
		return error_remedy(error, "name the event that states it, such as rubato:value");
	}
	if (kinds & 1U << SPAN_FUNCTION) {
		error_usage(error, "the calls of a graph cannot fire a trigger");
		return error_remedy(error, "a kprobe on the function can");
	}
	if (kinds & (kinds - 1)) {
		error_usage(error, "a trigger is about one kind of span");
		return error_remedy(error, "give --trigger once for each");
	}
	if (kinds && (*trigger)->leaf_count > SPAN_TRIGGER_TESTS_MAX)
		return error_usage(error, "a trigger on a span has at most %d tests",
				   SPAN_TRIGGER_TESTS_MAX);
	return want_named(rules, (*trigger)->root, false, error);
}

static int want_graph(struct rules *rules, const char *function, struct error *error)
{
	/* With a colon, the kernel would take it for a command. */
	if (!*function || strpbrk(function, ":!"))
		return error_usage(error, "a graph needs a function's name, as in graph:vfs_read");
	return pattern_list_add(&rules->graphs, function, error);
}

static int check_graphs(struct rules *rules, struct error *error)
{
	if (rules->options->graph_depth > GRAPH_DEPTH_MAX)
		return error_usage(error, "--graph-depth is at most %d", GRAPH_DEPTH_MAX);
	if (rules->graphs.count)
		/* No events would mean the default ones. */
		return rules->events.count ? 0 :
					     pattern_list_add(&rules->events, "rubato:mark", error);
	if (rules->events.count)
		return 0;
	error_usage(error, "no function graph is asked for");
	return error_remedy(error, "add -e graph:FUNCTION");
}

static int parse_events(struct rules *rules, const struct option_strings *events,
			struct error *error)
{
	__attribute__((cleanup(pattern_list_clear))) struct pattern_list typed = { 0 };
	int ret = events->count ? 0 : pattern_list_add(&typed, "default", error);

	for (size_t i = 0; !ret && i < events->count; i++)
		ret = pattern_list_add(&typed, events->items[i], error);
	for (size_t i = 0; !ret && i < typed.count; i++) {
		const char *function = span_graph_glob(typed.patterns[i]);

		if (function)
			ret = want_graph(rules, function, error);
		else
			ret = want(rules, typed.patterns[i], error);
	}
	if (ret)
		return ret;
	return check_graphs(rules, error);
}

static int parse_where(struct rules *rules, struct error *error)
{
	int ret = expr_parse(rules->options->where, &rules->where, error);

	if (ret || !condition_span_kinds(rules->where))
		return ret;
	error_usage(error, "a span is known only once both its events are recorded");
	return error_remedy(error, "use this with --trigger, or when reading the trace");
}

int rules_parse(const struct rule_options *options, const struct option_strings *events,
		struct rules **out, struct error *error)
{
	CLEANUP(rules_free) struct rules *rules = calloc(1, sizeof(*rules));
	int ret = rules ? tasks_select(options, NULL, 0, error) : error_no_memory(error);

	if (ret)
		return ret;
	rules->options = options;
	ret = parse_events(rules, events, error);
	if (ret)
		return ret;
	if (options->where && parse_where(rules, error))
		return error_prefix(error, "--where");
	if (options->triggers.count > RUBATO_TRIGGERS_MAX)
		return error_usage(error, "a trace has at most %d triggers", RUBATO_TRIGGERS_MAX);
	for (size_t i = 0; i < options->triggers.count; i++)
		if (parse_trigger(rules, i, error))
			return error_prefix(error, "--trigger");
	ret = stack_rules_parse(&rules->stacks, options, &rules->events, error);
	if (ret)
		return ret;

	rules->event_strings = (struct option_strings){ rules->events.patterns,
							rules->events.count };
	*out = TAKE(rules);
	return 0;
}

const struct option_strings *rules_events(const struct rules *rules)
{
	return &rules->event_strings;
}

const struct pattern_list *rules_graphs(const struct rules *rules)
{
	return &rules->graphs;
}

const struct waits_request *rules_waits(const struct rules *rules)
{
	return &rules->stacks.waits;
}

bool rules_want_stacks(const struct rules *rules, const struct schema *schema)
{
	for (size_t i = 0; i < schema_class_count(schema); i++)
		if (stack_rules_want(&rules->stacks, schema_class_at(schema, i)))
			return true;
	/* Their events may yet come with a module. */
	return rules->options->stacks.count;
}

bool rules_fire_on_oops(const struct rules *rules)
{
	return rules->oops;
}

const struct expr *rules_where(const struct rules *rules)
{
	return rules->where;
}

const struct expr *rules_trigger(const struct rules *rules, size_t number)
{
	return rules->triggers[number];
}

/* Checking */

static bool takes_rules(const struct schema_class *class)
{
	return class->id >= RUBATO_ID_MARK && class->id != RUBATO_ID_TRIGGER &&
	       class->channel != CHANNEL_GRAPH;
}

static int check(const struct rules *rules, const struct schema *schema,
		 const struct span_shapes *spans, struct error *error)
{
	CLEANUP(free)
	const struct schema_class **classes = calloc(schema_class_count(schema) + spans->count,
						     sizeof(void *));
	size_t events = 0, with_graphs;
	int ret;

	if (!classes)
		return error_no_memory(error);
	for (size_t i = 0; i < schema_class_count(schema); i++)
		if (takes_rules(schema_class_at(schema, i)))
			classes[events++] = schema_class_at(schema, i);
	with_graphs = events;
	for (size_t i = 0; i < schema_class_count(schema); i++)
		if (schema_class_at(schema, i)->channel == CHANNEL_GRAPH)
			classes[with_graphs++] = schema_class_at(schema, i);
	if (rules->where && expr_check(rules->where, classes, with_graphs, error))
		return error_prefix(error, "--where");
	ret = stack_rules_check(&rules->stacks, classes, events, error);

	for (size_t t = 0; !ret && t < ARRAY_SIZE(rules->triggers); t++) {
		unsigned int kinds = condition_span_kinds(rules->triggers[t]);
		size_t count = events;

		for (size_t i = 0; i < spans->count; i++)
			if (kinds & 1U << spans->shapes[i].kind)
				classes[count++] = spans->shapes[i].class;
		if (rules->triggers[t] && expr_check(rules->triggers[t], classes, count, error))
			return error_prefix(error, "--trigger");
	}
	return ret;
}

int rules_check(const struct rules *rules, const struct schema *schema, struct error *error)
{
	__attribute__((cleanup(span_shapes_clear))) struct span_shapes spans = { 0 };

	if (span_shapes_build(&spans, schema))
		return error_no_memory(error);
	return check(rules, schema, &spans, error);
}

/* Sending */

static bool matches_any(const char *const *globs, size_t count, const struct schema_class *class)
{
	for (size_t i = 0; i < count; i++)
		if (pattern_matches(globs[i], class->name))
			return true;
	return false;
}

/* A uprobe on a function's name, with no offset. */
static bool is_at_entry(const struct schema_class *class)
{
	return pattern_probe_kind(class->name) == PROBE_UPROBE && !strchr(class->short_name, '+') &&
	       strncasecmp(class->short_name, "0x", 2);
}

static int send_class(const struct rules *rules, const struct schema_class *class,
		      struct table *table, struct recorder *recorder, struct error *error)
{
	static const struct expr_test selected = { RUBATO_SOURCE_SELECTED, .mask = 1, .low = 1 };
	bool narrowed = tasks_are_narrowed(rules->options);
	struct expr_program program;
	int ret = 0;

	table_init(table, class, RUBATO_ACTION_FILTER, 0);
	if (narrowed && !matches_any(unfiltered, ARRAY_SIZE(unfiltered), class))
		table->rule.request.flags |= RUBATO_RULE_SELECTED_ONLY;
	if (takes_rules(class) && stack_rules_want(&rules->stacks, class))
		table->rule.request.flags |= BOTH_STACKS |
					     (is_at_entry(class) ? RUBATO_RULE_AT_ENTRY : 0);
	if (rules->where && !(rules->options->keeps_marks && class->id == RUBATO_ID_MARK)) {
		expr_compile(rules->where, class, &program);
		table_require(table, &program, false);
	}
	if (table->rule.request.flags || table->rule.step_count)
		ret = table_send(table, recorder, error);

	for (size_t t = 0; !ret && t < ARRAY_SIZE(rules->triggers); t++) {
		if (!rules->triggers[t] || !takes_rules(class))
			continue;
		expr_compile(rules->triggers[t], class, &program);
		if (program.first == RUBATO_STEP_REJECT)
			continue;
		table_init(table, class, RUBATO_ACTION_FIRE, t);
		table_require(table, &program, false);
		if (narrowed && class->id != RUBATO_ID_MARK)
			table_require_test(table, &selected, false);
		ret = table_send(table, recorder, error);
	}
	return ret;
}

static int send_all(const struct rules *rules, struct recorder *recorder,
		    const struct schema *schema, size_t first, const struct span_shapes *spans,
		    struct error *error)
{
	CLEANUP(free) struct table *table = malloc(sizeof(*table));
	size_t count = schema_class_count(schema);
	int ret = table ? 0 : error_no_memory(error);

	for (size_t i = first; !ret && i < count; i++)
		if (takes_rules(schema_class_at(schema, i)))
			ret = send_class(rules, schema_class_at(schema, i), table, recorder, error);

	for (size_t t = 0; !ret && t < ARRAY_SIZE(rules->triggers); t++) {
		unsigned int kinds = condition_span_kinds(rules->triggers[t]);
		struct span_trigger trigger = { rules->triggers[t],
						kinds ? __builtin_ctz(kinds) : 0, t };

		trigger.selected_only = tasks_are_narrowed(rules->options) &&
					trigger.kind != SPAN_MARK;
		if (kinds)
			ret = span_rules_send(&trigger, spans, recorder, error);
	}
	return ret;
}

/* A symbol is plain ASCII, without double quotes or backslashes. */
static void name_trigger(char name[SCHEMA_NAME_MAX + 1], const char *text)
{
	snprintf(name, SCHEMA_NAME_MAX + 1, "%s", text);
	for (u8 *at = (u8 *)name; *at; at++) {
		if (*at == '"')
			*at = '\'';
		else if (*at < ' ')
			*at = ' ';
		else if (!schema_name_is_plain((char[]){ (char)*at, '\0' }))
			*at = '?';
	}
}

/* The module gives numbers; the schema makes them the trigger's text and the event's name. */
static int add_trigger_class(const struct rules *rules, struct schema *schema, struct error *error)
{
	const struct option_strings *texts = &rules->options->triggers;
	CLEANUP(free) struct schema_symbol *events = calloc(SCHEMA_SYMBOLS_MAX, sizeof(*events));
	struct schema_symbol triggers[RUBATO_TRIGGERS_MAX + 1] = { { OOPS, RUBATO_TRIGGER_OOPS } };
	char names[RUBATO_TRIGGERS_MAX][SCHEMA_NAME_MAX + 1];
	struct schema_table trigger_names = { "trigger", triggers, texts->count + 1 };
	struct schema_table event_names = { "event", events, 1 };
	const struct schema_field fields[] = {
		LAYOUT_INTEGER(rubato_trigger, trigger, .display = SCHEMA_ENUM,
			       .table = &trigger_names),
		LAYOUT_INTEGER(rubato_trigger, event, .display = SCHEMA_ENUM,
			       .table = &event_names),
		LAYOUT_INTEGER(rubato_trigger, duration_ns),
	};
	const struct schema_class class = { RUBATO_ID_TRIGGER, .name = "rubato:trigger",
					    LAYOUT_FIELDS(rubato_trigger, fields) };
	int ret;

	if (!events)
		return error_no_memory(error);
	for (size_t i = 0; i < texts->count; i++) {
		name_trigger(names[i], texts->items[i]);
		triggers[i + 1] = (struct schema_symbol){ names[i], i };
	}
	events[0].name = OOPS;
	for (size_t i = 0; i < schema_class_count(schema) && event_names.count < SCHEMA_SYMBOLS_MAX;
	     i++) {
		const struct schema_class *event = schema_class_at(schema, i);

		if (takes_rules(event))
			events[event_names.count++] = (struct schema_symbol){ event->name,
									      event->id };
	}
	ret = schema_add_class(schema, &class);
	return ret ? error_errno(error, ret, "cannot describe the triggers") : 0;
}

int rules_start(struct rules *rules, struct recorder *recorder, struct schema *schema,
		pid_t command, bool more_may_come, struct error *error)
{
	__attribute__((cleanup(span_shapes_clear))) struct span_shapes spans = { 0 };
	bool triggers = rules->options->triggers.count;
	int ret = triggers && span_shapes_build(&spans, schema) ? error_no_memory(error) : 0;

	if (!ret && !more_may_come)
		ret = check(rules, schema, &spans, error);
	if (!ret)
		ret = tasks_select(rules->options, recorder, command, error);
	if (!ret)
		ret = send_all(rules, recorder, schema, 0, &spans, error);
	return ret || !triggers ? ret : add_trigger_class(rules, schema, error);
}

int rules_start_graph(struct rules *rules, struct recorder *graph, const struct schema *schema,
		      pid_t command, struct error *error)
{
	CLEANUP(free) struct table *table = malloc(sizeof(*table));
	int ret = table ? tasks_select(rules->options, graph, command, error) :
			  error_no_memory(error);

	for (size_t i = 0; !ret && i < schema_class_count(schema); i++)
		if (schema_class_at(schema, i)->channel == CHANNEL_GRAPH)
			ret = send_class(rules, schema_class_at(schema, i), table, graph, error);
	return ret;
}

int rules_extend(struct rules *rules, struct recorder *recorder, const struct schema *schema,
		 size_t first, struct error *error)
{
	/* The events of spans are all the kernel's own, and there from the start. */
	return send_all(rules, recorder, schema, first, &(struct span_shapes){ 0 }, error);
}
