// SPDX-License-Identifier: MIT
/* What can be asked of a trace that runs. */
#include "daemon/trace/graph.h"
#include "daemon/trace/incomplete.h"
#include "daemon/trace/keeper.h"
#include "daemon/trace/system.h"
#include "daemon/trace/waits.h"

int trace_set_state(struct trace *trace, enum rubato_state state, struct error *error)
{
	int ret = 0;

	if (state == RUBATO_STATE_STOPPED && trace->advisor)
		advisor_end(trace->advisor);
	if (state == RUBATO_STATE_STOPPED)
		waits_sweep(trace);
	/* The counters are read at both ends of each stretch in which the trace runs. */
	if (state != RUBATO_STATE_RUNNING)
		sampler_take(trace->sampler);
	pthread_mutex_lock(&trace->state_lock);
	if (trace->state != state) {
		incomplete_count_kprobes(trace);
		ret = graph_set_states(trace, state);
	}
	if (!ret && state == RUBATO_STATE_STOPPED && !trace->stopped_ns)
		trace->stopped_ns = clock_ns(CLOCK_BOOTTIME);
	if (!ret)
		trace->state = state;
	pthread_mutex_unlock(&trace->state_lock);
	if (state == RUBATO_STATE_RUNNING)
		sampler_take(trace->sampler);
	if (ret == -EBUSY)
		return error_set(error, ret, "the trace has stopped");
	return ret ? error_errno(error, ret, "the recorder cannot change the trace's state") : 0;
}

static int set_state_for_owner(struct trace *trace, enum rubato_state state, struct error *error)
{
	if (trace->advisor)
		advisor_yield_pause(trace->advisor);
	return trace_set_state(trace, state, error);
}

int trace_pause(struct trace *trace, struct error *error)
{
	return set_state_for_owner(trace, RUBATO_STATE_PAUSED, error);
}

int trace_resume(struct trace *trace, struct error *error)
{
	return set_state_for_owner(trace, RUBATO_STATE_RUNNING, error);
}

int trace_rotate(struct trace *trace, u64 timeout_ns, char path[PATH_MAX], struct error *error)
{
	if (trace->rings.flight_recorder) {
		error_set(error, -ENOTSUP, "a flight recorder has no chunks to rotate");
		return error_remedy(error, "take a snapshot of it");
	}
	if (!trace_is_series(trace) || output_is_stream(trace->path))
		return error_set(error, -ENOTSUP, "the trace is not written in chunks");
	return keeper_call(trace->keeper, KEEPER_ROTATE, timeout_ns, path, error);
}

int trace_flush(struct trace *trace, u64 timeout_ns, char path[PATH_MAX], struct error *error)
{
	if (trace->rings.flight_recorder)
		return error_set(error, -ENOTSUP, "a flight recorder has nothing to flush");
	waits_sweep(trace);
	return keeper_call(trace->keeper, KEEPER_FLUSH, timeout_ns, path, error);
}

void trace_hurry(struct trace *trace)
{
	keeper_hurry(trace->keeper);
}

int trace_check_snapshot(const struct trace *trace, struct error *error)
{
	if (trace->rings.flight_recorder)
		return 0;
	error_set(error, -ENOTSUP, "only a flight recorder (--mode overwrite) has snapshots");
	return error_remedy(error,
			    "this trace is written out as it runs: rotate it to finish a chunk");
}

int trace_snapshot(struct trace *trace, u64 timeout_ns, char path[PATH_MAX], struct error *error)
{
	if (!trace_is_series(trace))
		return error_set(error, -ENOTSUP,
				 "the trace's output takes only its last snapshot");
	if (trace_check_snapshot(trace, error))
		return -ENOTSUP;
	return keeper_call(trace->keeper, KEEPER_SNAPSHOT, timeout_ns, path, error);
}

int trace_snapshot_to(struct trace *trace, enum snapshot_copy copy, struct sink *sink,
		      struct snapshot_counts *counts, struct error *error)
{
	const struct sink_file *files = trace_files(trace);
	int ret = trace_check_snapshot(trace, error), named;

	if (!ret)
		ret = sink_put_all(sink, files, error);
	if (!ret)
		waits_sweep(trace);
	sampler_take(trace->sampler);
	incomplete_count_kprobes(trace);
	if (!ret)
		ret = namer_attach(trace->namer, sink, false, error);
	if (!ret)
		ret = snapshot_store(&trace->rings, copy, sink, counts, error);
	/* A module may have brought events meanwhile. */
	if (!ret && files != trace_files(trace))
		ret = sink_put_all(sink, trace_files(trace), error);
	if (!ret)
		system_store(trace, sink, SYSTEM_END_PATH);
	named = namer_finish(trace->namer, sink, ret ? NULL : error);
	if (ret)
		return ret;
	return named;
}

int trace_stop(struct trace *trace, u64 timeout_ns, struct error *error)
{
	int ret = trace_set_state(trace, RUBATO_STATE_STOPPED, error);

	if (ret)
		return ret;
	return keeper_call(trace->keeper, KEEPER_END, timeout_ns, NULL, error);
}

const struct trace_options *trace_options(const struct trace *trace)
{
	return &trace->options;
}

enum rubato_state trace_state(const struct trace *trace)
{
	return trace->state;
}

const char *trace_output(const struct trace *trace)
{
	return trace->path;
}

const char *trace_recorder_name(const struct trace *trace)
{
	return recorder_names[trace->recorder->kind];
}

const char *trace_note(const struct trace *trace)
{
	return trace->note;
}

const struct trace_survivor *trace_survivor(const struct trace *trace)
{
	return *trace->survivor.name ? &trace->survivor : NULL;
}

const struct ring_set *trace_rings(const struct trace *trace)
{
	return &trace->rings;
}

const struct sink_file *trace_files(const struct trace *trace)
{
	return trace->side_files->files;
}
