// SPDX-License-Identifier: MIT
#include "daemon/trace/chunks.h"

#include <bsd/string.h>

#include "daemon/trace/incomplete.h"
#include "daemon/trace/memo.h"
#include "daemon/trace/system.h"
#include "daemon/trace/waits.h"

/* A stream whose chunk is gone stays without one, and the next flush says so. */
static int resume_ring(struct trace *trace, size_t ring, u64 *newest, struct error *error)
{
	struct ring_status status;
	struct sink *sink;
	int ret = ring_status(&trace->rings.rings[ring], &status, error);

	if (ret || !status.cursor.chunk)
		return ret;
	if (status.cursor.chunk > *newest) {
		*newest = status.cursor.chunk;
		trace->current = NULL;
	}
	ret = output_resume(trace->output, status.cursor.chunk, trace_files(trace), &sink, error);
	if (!ret)
		ret = namer_attach(trace->namer, sink, true, error);
	if (!ret && sink->chunk == *newest)
		trace->current = sink;
	if (!ret)
		ret = drain_resume(trace->drain, ring, sink, status.cursor.offset, error);
	return ret == -ESTALE ? 0 : ret;
}

/* A trace that was started early has had no chunk yet. */
static int begin_first(struct trace *trace, struct error *error)
{
	int ret = output_claim(trace->output, error);

	if (ret)
		return ret;
	return chunks_advance(trace, true, error);
}

/* If the last owner died while rotating, the streams that it left behind follow the others. */
static int resume(struct trace *trace, struct error *error)
{
	u64 newest = 0;
	int ret = 0;

	for (size_t i = 0; !ret && !trace->rings.flight_recorder && i < trace->rings.count; i++)
		ret = resume_ring(trace, i, &newest, error);
	if (!ret && !newest && !trace->rings.flight_recorder)
		ret = begin_first(trace, error);
	else if (!ret)
		ret = output_recover(trace->output, error);
	if (!ret && newest && trace->current)
		ret = drain_move(trace->drain, trace->current, error);
	trace->resumed = !ret;
	return ret;
}

static int finish_others(struct trace *trace, struct error *error)
{
	struct sink *sink;
	int first = 0;

	while ((sink = output_oldest(trace->output)) && sink != trace->current) {
		struct error unnamed;
		int ret;

		/* The events are worth having without. */
		if (namer_finish(trace->namer, sink, &unnamed)) {
			error_describe_place(&unnamed, "some addresses will have no names");
			trace->listener.notice(trace->description.name, unnamed.cause);
		}
		ret = output_finish(trace->output, sink, first ? NULL : error);
		trace->chunks += !ret;
		if (!first)
			first = ret;
	}
	return first;
}

int chunks_settle(struct trace *trace, struct error *error)
{
	int ret = trace->resumed ? 0 : resume(trace, error);

	if (ret || trace->rings.flight_recorder)
		return ret;
	ret = drain_flush(trace->drain, error);
	if (!ret && !trace->current)
		return error_set(error, -ESTALE, "the newest chunk was removed from %s",
				 trace->path);
	if (!ret)
		ret = gatherer_store(trace->gatherer, trace->current, error);
	if (ret || output_oldest(trace->output) == trace->current)
		return ret;
	ret = finish_others(trace, error);
	/* A stale memo matters only if a chunk is then removed as well. */
	memo_save(trace, NULL);
	return ret;
}

int chunks_advance(struct trace *trace, bool restart, struct error *error)
{
	int ret;

	/* What this chunk does not take goes into the next. */
	if (!restart)
		gatherer_flush(trace->gatherer, trace->current, NULL);
	ret = output_begin(trace->output, SERIES_CHUNK, trace_files(trace), &trace->current, error);
	if (ret)
		return ret;
	ret = namer_attach(trace->namer, trace->current, false, error);
	if (ret)
		return ret;
	incomplete_count_kprobes(trace);
	if (restart) {
		ret = drain_restart(trace->drain, trace->current, error);
		memo_save(trace, NULL);
	} else {
		ret = drain_move(trace->drain, trace->current, error);
	}
	if (ret)
		return ret;
	sampler_take(trace->sampler);
	system_store(trace, trace->current, SYSTEM_START_PATH);
	return 0;
}

int chunks_flush(struct trace *trace, struct error *error)
{
	u64 line = clock_ns(CLOCK_BOOTTIME);
	struct sink *sink = trace->current;
	int ret;

	incomplete_count_kprobes(trace);
	ret = drain_seal(trace->drain, error);
	if (!ret)
		ret = drain_flush(trace->drain, error);
	if (!ret)
		ret = gatherer_flush(trace->gatherer, sink, error);
	/* A live reader names addresses when the line after them comes. */
	if (!ret)
		namer_store(trace->namer, sink, true, NULL);
	if (!ret && sink->ops->line)
		sink->ops->line(sink, line);
	return ret;
}

int chunks_check_room(struct trace *trace, struct error *error)
{
	return output_check_room(trace->output, SPACE_TRIGGERED, trace_files(trace),
				 trace_window_size(trace), error);
}

/* Some file systems pin the pages that they write from, and reserved RAM has none to pin. */
static enum snapshot_copy choose_copy(const struct trace *trace, bool last)
{
	if (!last)
		return SNAPSHOT_COPY_ALL;
	return trace->options.survives ? SNAPSHOT_COPY_IN_TURNS : SNAPSHOT_COPY_NONE;
}

int chunks_snapshot(struct trace *trace, bool last, char path[PATH_MAX], struct error *error)
{
	struct snapshot_counts counts = { 0 };
	enum snapshot_copy copy = choose_copy(trace, last);
	int ret = trace->share && !last ? chunks_check_room(trace, error) : 0, finished;
	struct sink *sink;

	if (!ret)
		ret = output_begin(trace->output, SERIES_SNAPSHOT, trace_files(trace), &sink,
				   error);
	if (ret && last) {
		struct trace_status status;

		trace_status(trace, &status);
		trace->snapshot_unstored = status.total.events;
	}
	if (ret)
		return ret;
	if (path)
		strlcpy(path, sink->path, PATH_MAX);
	waits_sweep(trace);
	sampler_take(trace->sampler);
	incomplete_count_kprobes(trace);
	gatherer_cut(trace->gatherer);
	ret = namer_attach(trace->namer, sink, false, error);
	if (!ret)
		ret = snapshot_store(&trace->rings, copy, sink, &counts, error);
	if (!ret)
		ret = gatherer_store(trace->gatherer, sink, error);
	if (last)
		trace->snapshot_unstored = counts.unstored;
	if (!ret)
		system_store(trace, sink, SYSTEM_END_PATH);
	finished = finish_others(trace, ret ? NULL : error);
	if (ret)
		return ret;
	return finished;
}

int chunks_end(struct trace *trace, struct error *error)
{
	int ret = drain_end(trace->drain, error), finished;

	gatherer_end(trace->gatherer);
	if (trace->rings.flight_recorder)
		return chunks_snapshot(trace, true, NULL, error);
	if (!ret)
		ret = gatherer_flush(trace->gatherer, trace->current, error);
	gatherer_give_up(trace->gatherer);
	/* From here a crash must not bring the trace back: its cursors lie in a closed chunk. */
	trace->recorder->ops->persist(trace->recorder, false);
	if (!ret && trace->current)
		system_store(trace, trace->current, SYSTEM_END_PATH);
	trace->current = NULL;
	finished = finish_others(trace, ret ? NULL : error);
	if (ret)
		return ret;
	return finished;
}
