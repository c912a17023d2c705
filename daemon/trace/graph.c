// SPDX-License-Identifier: MIT
#include "daemon/trace/graph.h"

#include "daemon/recorder/ftrace/open.h"

static bool has_graph(const struct trace *trace)
{
	return rules_graphs(trace->rules)->count;
}

int graph_add_classes(struct trace *trace, struct error *error)
{
	static const struct schema_field fields[] = {
		{ "func", .size = sizeof(u64), .display = SCHEMA_SYMBOL },
		{ "depth", .size = sizeof(u8) },
	};
	static const char *const names[] = { GRAPH_ENTRY, GRAPH_EXIT };

	trace->graph_id = schema_next_id(trace->schema);
	for (size_t i = 0; has_graph(trace) && i < ARRAY_SIZE(names); i++) {
		const struct schema_class class = { trace->graph_id + i, CHANNEL_GRAPH, names[i],
						    .fields = fields, ARRAY_SIZE(fields) };
		int ret = schema_add_class(trace->schema, &class);

		if (ret)
			return error_errno(error, ret, "cannot describe the graph's events");
	}
	return 0;
}

int graph_start(struct trace *trace, struct error *error)
{
	const struct graph_request request = {
		&trace->description,
		&trace->options.cpus,
		rules_graphs(trace->rules),
		trace->options.rules.graph_depth ?: GRAPH_DEPTH_DEFAULT,
		schema_class_by_id(trace->schema, trace->graph_id),
		schema_class_by_id(trace->schema, trace->graph_id + 1),
	};
	int ret;

	if (!has_graph(trace))
		return 0;
	ret = ftrace_open_graph(&request, &trace->graph, error);
	if (!ret)
		ret = rules_start_graph(trace->rules, trace->graph, trace->schema, trace->command,
					error);
	if (ret)
		return ret;
	return ring_set_add_graph(&trace->rings, &trace->graph->rings, &trace->description, error);
}

int graph_tell_of_end(struct trace *trace, struct error *error)
{
	if (!has_graph(trace))
		return 0;
	ftrace_sweep();
	trace->listener.notice(
		trace->description.name,
		"its function graph ended with the last daemon, and the rest goes on; "
		"start the trace anew to have one again");
	return 0;
}

int graph_set_states(struct trace *trace, enum rubato_state state)
{
	struct recorder *recorder = trace->recorder, *graph = trace->graph;
	int ret;

	if (graph && state != RUBATO_STATE_RUNNING)
		graph->ops->set_state(graph, state);
	ret = recorder->ops->set_state(recorder, state);
	if (!ret && graph && state == RUBATO_STATE_RUNNING)
		ret = graph->ops->set_state(graph, state);
	return ret;
}
