/* SPDX-License-Identifier: MIT */
/* Opens ftrace as a recorder. Outside daemon/recorder, only `rubato doctor` asks for it by name. */
#ifndef RUBATO_FTRACE_OPEN_H
#define RUBATO_FTRACE_OPEN_H

#include "consumer/format/schema/pattern.h"
#include "consumer/format/schema/schema.h"
#include "daemon/recorder/recorder.h"

struct graph_request {
	const struct rubato_trace_description *trace; /* that it is part of */
	const struct cpu_list *cpus;
	const struct pattern_list *functions;
	u32 depth;
	const struct schema_class *entry;
	const struct schema_class *exit;
};

#if HAVE_TRACEFS

/* Changes nothing. */
int ftrace_open(struct recorder **recorder, struct error *error);
/*
 * A recorder whose trace has been created, and whose events rings are that trace's graph channel.
 * The caller frees it even after a failure.
 */
int ftrace_open_graph(const struct graph_request *request, struct recorder **graph,
		      struct error *error);
/* Removes what recorders that were killed have left, unless a rubatod is to take it over. */
void ftrace_sweep(void);
bool ftrace_has_trace(const char *name);
/* Each trace has a descriptor of its own. ENOENT ends the list. */
int ftrace_open_marks(u32 index);

#else

static inline int ftrace_open(struct recorder **recorder, struct error *error)
{
	error_set(error, -ENOSYS, "this build has no ftrace recorder");
	return error_remedy(error, "install libtracefs-dev and build Rubato again");
}

static inline int ftrace_open_graph(const struct graph_request *request, struct recorder **graph,
				    struct error *error)
{
	return ftrace_open(graph, error);
}

static inline void ftrace_sweep(void)
{
}

static inline bool ftrace_has_trace(const char *name)
{
	return false;
}

static inline int ftrace_open_marks(u32 index)
{
	return -ENOENT;
}

#endif
#endif
