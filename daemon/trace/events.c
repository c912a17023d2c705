// SPDX-License-Identifier: MIT
#include "daemon/trace/events.h"

#include "daemon/events/dynamic.h"
#include "daemon/trace/describe.h"
#include "daemon/trace/graph.h"
#include "daemon/trace/incomplete.h"
#include "daemon/trace/keeper.h"
#include "daemon/trace/memo.h"
#include "daemon/trace/triggers.h"

static void tell(const struct trace *trace, const char *text)
{
	if (text)
		trace->listener.notice(trace->description.name, text);
}

int events_resolve(struct trace *trace, struct error *error)
{
	const struct option_strings *events = rules_events(trace->rules);

	dynamic_sweep(false);
	return selection_resolve(&trace->recorder->events, (const char *const *)events->items,
				 events->count, &trace->selection, error);
}

static int configure(struct trace *trace, struct error *error)
{
	selection_set_waits(trace->selection, rules_waits(trace->rules));
	return selection_configure(trace->selection, trace->description.uuid,
				   trace->options.profile_hz, error);
}

int events_enable(struct trace *trace, struct error *error)
{
	struct selection *selection = trace->selection;
	int ret;

	trace->schema = schema_new();
	if (!trace->schema)
		return error_no_memory(error);
	ret = configure(trace, error);
	if (ret)
		return ret;
	ret = selection_add_to_schema(selection, trace->schema, error);
	if (ret)
		return ret;
	ret = graph_add_classes(trace, error);
	if (ret)
		return ret;
	ret = rules_start(trace->rules, trace->recorder, trace->schema, trace->command,
			  selection_awaits_module(selection), error);
	if (ret)
		return ret;
	ret = triggers_arm(trace, error);
	if (ret)
		return ret;
	ret = selection_enable(selection, trace->schema, error);
	if (ret)
		return ret;
	tell(trace, selection_warning(selection));
	if (selection_follows_modules(selection))
		ret = trace->recorder->ops->watch_modules(trace->recorder);
	return ret ? error_errno(error, ret, "cannot watch for modules") : 0;
}

int events_resume(struct trace *trace, struct error *error)
{
	const struct option_strings *events = rules_events(trace->rules);
	int ret = selection_resume(&trace->recorder->events, (const char *const *)events->items,
				   events->count, &trace->selection, error);

	if (ret)
		return ret;
	return selection_configure(trace->selection, trace->description.uuid, 0, error);
}

int events_start_naming(struct trace *trace, struct error *error)
{
	const struct namer_config config = { trace->recorder, trace->recorder->cpus,
					     rules_want_stacks(trace->rules, trace->schema),
					     keeper_alert, trace->keeper };
	int ret = namer_new(&config, &trace->namer, error);

	if (ret)
		return ret;
	tell(trace, namer_warning(trace->namer));
	if (config.stacks)
		ret = stack_editor_new(trace->recorder, &trace->rings, trace->schema, trace->namer,
				       &trace->stacks, error);
	if (ret)
		return ret;
	return namer_learn(trace->namer, trace->schema, error);
}

/* No reader may meet an event before its class, wherever the trace is cut short. */
static int publish_schema(struct trace *trace, size_t old_count, struct error *error)
{
	int ret = 0;

	if (schema_class_count(trace->schema) > old_count)
		ret = rules_extend(trace->rules, trace->recorder, trace->schema, old_count, error);
	if (!ret && trace->side_files->classes != schema_class_count(trace->schema))
		ret = describe_files(trace, error);
	if (!ret)
		ret = memo_save_schema(trace, error);
	if (!ret)
		ret = namer_learn(trace->namer, trace->schema, error);
	if (!ret)
		ret = stack_editor_learn(trace->stacks, trace->schema, error);
	if (ret || trace->rings.flight_recorder)
		return ret;
	if (!trace->resumed || !trace->current)
		return error_set(error, -ESTALE, "the output is failing");
	return sink_put_all(trace->current, trace_files(trace), error);
}

/* Returns 1 if there were any. */
static int add_new_events(struct trace *trace, struct error *error)
{
	size_t old_count = schema_class_count(trace->schema);
	struct selection *selection = trace->selection;
	int ret = selection_renew(selection, trace->schema, error);

	if (ret <= 0)
		return ret;
	ret = selection_add_to_schema(selection, trace->schema, error);
	if (!ret)
		ret = publish_schema(trace, old_count, error);
	if (!ret)
		ret = selection_enable(selection, trace->schema, error);
	tell(trace, selection_warning(selection));
	return ret ? ret : 1;
}

static int enable_new_modules(void *context)
{
	struct trace *trace = context;
	struct error error;
	int ret = add_new_events(trace, &error);

	if (ret < 0 && trace->state != RUBATO_STATE_STOPPED) {
		error_describe_place(&error, "the events of a new module are left out");
		tell(trace, error.cause);
	}
	return ret;
}

void events_follow_modules(struct trace *trace)
{
	trace->recorder->ops->serve_modules(trace->recorder, enable_new_modules, trace);
}

void events_finish(struct trace *trace)
{
	incomplete_count_kprobes(trace);
	selection_finish(trace->selection);
}
