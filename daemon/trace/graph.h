/* SPDX-License-Identifier: MIT */
/*
 * A trace's function graphs. They have a recorder of their own beside the trace's, whose rings are
 * the graph channel. All of these do nothing for a trace that has no graph.
 */
#ifndef RUBATO_TRACE_GRAPH_H
#define RUBATO_TRACE_GRAPH_H

#include "daemon/trace/state.h"

/* Before the rules are checked. */
int graph_add_classes(struct trace *trace, struct error *error);
int graph_start(struct trace *trace, struct error *error);
/* For a trace that has been taken over, which goes on without. */
int graph_tell_of_end(struct trace *trace, struct error *error);

/* In place of the recorder's own operation. A graph lies within the time of the trace. */
int graph_set_states(struct trace *trace, enum rubato_state state);

#endif
