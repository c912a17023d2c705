/* SPDX-License-Identifier: MIT */
/* The inside of a trace, for the files of this folder. */
#ifndef RUBATO_TRACE_STATE_H
#define RUBATO_TRACE_STATE_H

#include "consumer/store/drain/drain.h"
#include "consumer/store/sink/output.h"
#include "daemon/events/selection.h"
#include "daemon/trace/machine/sampler.h"
#include "daemon/trace/programs/gatherer.h"
#include "daemon/trace/stacks/editor.h"
#include "daemon/trace/trace.h"

/* The schema as it is stored. When that grows, other threads may still be using the older forms. */
struct side_files {
	struct sink_file files[3];
	size_t classes;
	struct side_files *older;
	u32 id_limit;
	const char *names[]; /* of the classes, by id */
};

struct trace {
	/* Fixed once the keeper runs. */
	struct recorder *recorder;
	struct recorder *graph; /* or NULL: see graph.h */
	u32 graph_id; /* of its entries; its exits have the next */
	struct rubato_trace_description description;
	struct trace_options options;
	char *path;
	struct sink *given_sink; /* or NULL */
	char *note;
	struct folder_owner owner;
	bool continues;
	bool early; /* as in struct trace_setup */
	u64 reserved_size; /* of the RAM that it has claimed */
	struct trace_survivor survivor;
	struct space_share *share; /* its user's, or NULL */
	u64 set_aside; /* on the disk, for a snapshot */
	u64 started_ns; /* CLOCK_BOOTTIME */
	struct trace_listener listener;
	pid_t command;
	struct rules *rules;
	struct selection *selection;
	struct schema *schema;
	struct side_files *_Atomic side_files;
	struct namer *namer;
	struct stack_editor *stacks; /* or NULL */
	struct ring_set rings;
	struct drain *drain;
	struct hook *hook;
	struct advisor *advisor; /* if the output is a link */
	struct sampler *sampler; /* or NULL */
	struct gatherer *gatherer; /* or NULL */
	struct keeper *keeper;

	/* The keeper's. */
	struct output *output;
	struct sink *current;
	_Atomic u64 system_rests_until; /* CLOCK_BOOTTIME */
	bool cpus_unpublished; /* the schema has CPUs that its stored copies lack */
	bool resumed; /* false from attaching until the chunks are found again */

	_Atomic u64 chunks;
	_Atomic u64 snapshot_unstored;
	_Atomic u64 busy_since; /* the keeper, by CLOCK_MONOTONIC_COARSE; or 0 */
	u64 firings_saved; /* the keeper's: how many triggers had fired at their last snapshot */

	pthread_mutex_t state_lock; /* makes changes of state take turns */
	_Atomic enum rubato_state state;
	_Atomic u64 stopped_ns;

	pthread_mutex_t health_lock; /* never held across a call that may block */
	struct error problem;
	struct error last_problem;
	bool ended;
};

static inline bool trace_is_named(const struct trace *trace)
{
	return *trace->description.name;
}

static inline bool trace_is_series(const struct trace *trace)
{
	return trace_is_named(trace) || trace_options_rotate(&trace->options) ||
	       trace->options.rules.triggers.count || trace->options.survives;
}

/* Records a problem, or with NULL its end, and tells the listener of a change. */
void trace_set_health(struct trace *trace, const struct error *problem);

#endif
