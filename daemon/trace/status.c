// SPDX-License-Identifier: MIT
/* A trace's figures and health. Nothing here waits for a drain, the keeper or the output. */
#include <sys/param.h>

#include "daemon/trace/incomplete.h"
#include "daemon/trace/triggers.h"

#define WRITE_PATIENCE_NS (3 * NS_PER_SECOND)
#define KEEPER_PATIENCE_NS (10 * NS_PER_SECOND) /* it also waits for whole chunks to be synced */
#define ATTEMPTS 8

/* The header of the oldest packet, which in a flight recorder writers may be replacing. */
static bool read_oldest(const struct ring *ring, struct ring_status *status,
			struct rubato_packet_header *oldest)
{
	for (int attempt = 0; attempt < ATTEMPTS && status->oldest <= status->sealed; attempt++) {
		u64 sequence = status->oldest;

		*oldest = *ring_packet(ring, sequence);
		if (ring_status(ring, status, NULL) || status->oldest == sequence)
			return oldest->sequence == sequence;
	}
	return false;
}

/* Returns the time of the oldest event if older ones were overwritten, else 0. */
static u64 count_ring(struct trace *trace, size_t index, struct event_counts *counts)
{
	const struct ring *ring = &trace->rings.rings[index];
	struct rubato_packet_header oldest;
	struct ring_status status;
	u64 since = 0;

	*counts = (struct event_counts){ .buffer = ring_size(ring) };
	counts->unstored = drain_unstored(trace->drain, index);
	if (ring_status(ring, &status, NULL))
		return 0;
	if (ring->overwrites && status.oldest > 1 && read_oldest(ring, &status, &oldest)) {
		counts->overwritten = oldest.written - oldest.events;
		since = oldest.begin.boot_ns;
	}
	counts->events = status.written - counts->overwritten - counts->unstored;
	counts->lost = status.lost + counts->unstored;
	counts->buffered = (status.sealed + 1 - status.oldest) * ring->geometry.subbuf_size +
			   status.open_size;
	return since;
}

void trace_ring_counts(struct trace *trace, size_t ring, struct event_counts *counts)
{
	count_ring(trace, ring, counts);
}

u64 trace_window_size(struct trace *trace)
{
	u64 size = 0;

	ring_set_catch_up(&trace->rings);
	for (size_t i = 0; i < trace->rings.count; i++) {
		struct event_counts counts;

		count_ring(trace, i, &counts);
		size += counts.buffered;
	}
	return size;
}

static void add_rings(struct trace *trace, struct trace_status *status)
{
	struct event_counts *total = &status->total;
	u64 since = trace->started_ns, now;

	for (size_t i = 0; i < trace->rings.count; i++) {
		struct event_counts counts;
		u64 oldest = count_ring(trace, i, &counts);

		if (trace->rings.rings[i].channel == RUBATO_CHANNEL_FREQUENCY) {
			status->frequency_lost += counts.lost - counts.unstored;
			continue;
		}
		since = MAX(since, oldest);
		total->events += counts.events;
		total->lost += counts.lost;
		total->unstored += counts.unstored;
		total->overwritten += counts.overwritten;
		total->buffered += counts.buffered;
		total->buffer += counts.buffer;
		status->fill_percent = MAX(status->fill_percent,
					   100 * counts.buffered / counts.buffer);
	}
	total->events -= trace->snapshot_unstored;
	total->lost += trace->snapshot_unstored;
	total->unstored += trace->snapshot_unstored;

	now = trace->stopped_ns ?: clock_ns(CLOCK_BOOTTIME);
	status->elapsed_ns = now - trace->started_ns;
	if (trace->rings.flight_recorder && now > since)
		status->history_ns = now - since;
}

static void add_programs(struct trace *trace, struct trace_status *status)
{
	struct program_counts counts = gatherer_counts(trace->gatherer);

	status->total.events += counts.events;
	status->total.lost += counts.lost;
	status->total.overwritten += counts.overwritten;
	status->programs_lost = counts.lost;
}

void trace_status(struct trace *trace, struct trace_status *status)
{
	u64 busy_since = trace->busy_since;
	u64 busy_ns = busy_since ? clock_ns(CLOCK_MONOTONIC_COARSE) - busy_since : 0;
	struct rubato_trigger_status triggers;
	struct drain_figures drain;

	*status = (struct trace_status){ .state = trace->state, .chunks = trace->chunks };
	ring_set_catch_up(&trace->rings);
	incomplete_count_kprobes(trace);
	incomplete_status(trace, status);
	add_rings(trace, status);
	add_programs(trace, status);
	drain_figures(trace->drain, &drain);
	triggers_status(trace, &triggers);
	status->triggers_fired = triggers.fired;
	status->triggers_held_off = triggers.held_off;
	status->spans_evicted = triggers.evicted;
	status->threads = drain.threads;
	status->disk_bytes = output_bytes(trace->output) + drain.bytes;
	status->removed = output_toll(trace->output);

	pthread_mutex_lock(&trace->health_lock);
	if (drain.blocked_ns >= WRITE_PATIENCE_NS || busy_ns >= KEEPER_PATIENCE_NS) {
		error_set(&trace->last_problem, -ETIMEDOUT,
			  "the output %s has been blocked for %llu s", trace->path,
			  MAX(drain.blocked_ns, busy_ns) / NS_PER_SECOND);
		error_describe_remedy(&trace->last_problem,
				      "check its disk or server; recording resumes by itself");
		status->problem = trace->last_problem;
	} else {
		status->problem = trace->problem;
	}
	status->last_problem = trace->last_problem;
	status->ended = trace->ended;
	pthread_mutex_unlock(&trace->health_lock);
}

void trace_set_health(struct trace *trace, const struct error *problem)
{
	bool changed;

	pthread_mutex_lock(&trace->health_lock);
	changed = trace->problem.code != (problem ? problem->code : 0);
	trace->problem = problem ? *problem : (struct error){ 0 };
	if (problem)
		trace->last_problem = *problem;
	pthread_mutex_unlock(&trace->health_lock);
	if (changed)
		trace->listener.notice(trace->description.name,
				       problem ? problem->cause : "the output works again");
}
