// SPDX-License-Identifier: MIT
#include "daemon/rubatod/traces/summary.h"

json_object *summary_problem(const struct error *error)
{
	if (!error->code)
		return NULL;
	return varlink_put_string(varlink_put_string(NULL, "cause", error->cause), "remedy",
				  *error->remedy ? error->remedy : NULL);
}

/* `trace` is the entry's, read once. */
static const char *look_at(struct live *live, struct trace *trace, struct trace_status *status)
{
	if (!trace) {
		*status = (struct trace_status){ 0 };
		if (!live->failed)
			return "starting";
		status->problem = live->failure;
		return "failed";
	}
	trace_status(trace, status);
	if (status->state == RUBATO_STATE_STOPPED)
		return status->ended ? "stopped" : "stopping";
	if (!status->problem.code)
		status->problem = status->blind_spot;
	return status->state == RUBATO_STATE_PAUSED ? "paused" : "running";
}

static u64 per_second(u64 now, u64 before, u64 ns)
{
	return now > before && ns ? (u64)((double)(now - before) * NS_PER_SECOND / ns) : 0;
}

/* An idle daemon sets no timer, so the samples are those of earlier callers. */
static void put_rates(json_object *out, struct live *live, const struct trace_status *status)
{
	static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
	const struct event_counts *total = &status->total;
	struct live_sample now = { status->elapsed_ns, total->events + total->overwritten,
				   total->lost };
	struct live_sample base;
	u64 ns;

	pthread_mutex_lock(&lock);
	if (now.elapsed_ns >= live->samples[1].elapsed_ns + NS_PER_SECOND) {
		live->samples[0] = live->samples[1];
		live->samples[1] = now;
	}
	base = live->samples[0];
	pthread_mutex_unlock(&lock);

	ns = now.elapsed_ns > base.elapsed_ns ? now.elapsed_ns - base.elapsed_ns : 0;
	varlink_put_number(out, "events_per_second", per_second(now.events, base.events, ns));
	varlink_put_number(out, "lost_per_second", per_second(now.lost, base.lost, ns));
	varlink_put_number(out, "rate_ns", ns);
}

static json_object *put_counts(json_object *out, const struct event_counts *counts)
{
	varlink_put_number(out, "events", counts->events);
	varlink_put_number(out, "lost", counts->lost);
	varlink_put_number(out, "overwritten", counts->overwritten);
	return varlink_put_number(out, "buffered_bytes", counts->buffered);
}

static json_object *list_cpus(struct trace *trace)
{
	const struct ring_set *set = trace_rings(trace);
	json_object *cpus = json_object_new_array();

	for (size_t i = 0; cpus && i < set->count; i++) {
		struct event_counts counts;

		if (set->rings[i].channel != RUBATO_CHANNEL_EVENTS)
			continue;
		trace_ring_counts(trace, i, &counts);
		json_object_array_add(
			cpus,
			put_counts(varlink_put_number(NULL, "cpu", set->rings[i].cpu), &counts));
	}
	return cpus;
}

static json_object *describe_doubt(const struct trace_doubt *doubt)
{
	const struct stretch *all = &doubt->all;
	json_object *out = varlink_put_string(NULL, "cause", stretch_cause_name(all));

	varlink_put_string(out, "text", stretch_sentence(all).text);
	varlink_put_string(out, "event", all->event);
	varlink_put(out, "cpu", all->cpu < 0 ? NULL : json_object_new_int(all->cpu));
	varlink_put_number(out, "since", all->since);
	varlink_put(out, "until",
		    all->until == UINT64_MAX ? NULL : json_object_new_uint64(all->until));
	varlink_put_flag(out, "counted", all->counted);
	return varlink_put_number(out, "lost", doubt->lost);
}

static json_object *list_doubts(const struct trace_status *status)
{
	json_object *doubts = json_object_new_array();

	for (size_t i = 0; doubts && i < status->incomplete_count; i++)
		json_object_array_add(doubts, describe_doubt(&status->incomplete[i]));
	return doubts;
}

static json_object *describe_survivor(const struct trace *trace)
{
	const struct trace_survivor *survivor = trace_survivor(trace);
	const struct survivor_outcome *outcome;
	char path[PATH_MAX];
	json_object *out;

	if (!survivor)
		return NULL;
	outcome = &survivor->outcome;
	snprintf(path, sizeof(path), "%s/%s", trace_output(trace), survivor->name);
	out = varlink_put_string(NULL, "path", path);
	varlink_put_string(out, "cause", survivor_cause_name(outcome));
	varlink_put_string(out, "text", survivor_sentence(outcome).text);
	varlink_put_number(out, "events", outcome->events);
	varlink_put_number(out, "unchecked", outcome->unchecked);
	return varlink_put_flag(out, "damaged", outcome->damaged);
}

static void put_figures(json_object *out, struct live *live, const struct trace_status *status)
{
	struct trace *trace = live->trace;
	bool flight_recorder = trace_rings(trace)->flight_recorder;

	varlink_put_string(out, "mode", flight_recorder ? "overwrite" : "discard");
	varlink_put_string(out, "recorder", trace_recorder_name(trace));
	varlink_put(out, "options", spec_from_options(trace_options(trace)));
	varlink_put_string(out, "output", trace_output(trace));
	varlink_put_number(out, "elapsed_ns", status->elapsed_ns);
	put_counts(out, &status->total);
	varlink_put_number(out, "frequency_lost", status->frequency_lost);
	varlink_put(out, "incomplete", list_doubts(status));
	put_rates(out, live, status);
	varlink_put_number(out, "buffer_bytes", status->total.buffer);
	varlink_put_number(out, "fill_percent", status->fill_percent);
	varlink_put(out, "history_ns",
		    flight_recorder ? json_object_new_uint64(status->history_ns) : NULL);
	varlink_put_number(out, "disk_bytes", status->disk_bytes);
	varlink_put_number(out, "chunks", status->chunks);
	varlink_put_number(out, "removed_chunks", status->removed.chunks);
	varlink_put_number(out, "removed_events", status->removed.events);
	varlink_put_number(out, "removed_bytes", status->removed.bytes);
	if (trace_options(trace)->rules.triggers.count) {
		varlink_put_number(out, "triggers_fired", status->triggers_fired);
		varlink_put_number(out, "triggers_held_off", status->triggers_held_off);
		varlink_put_number(out, "spans_evicted", status->spans_evicted);
	}
	varlink_put(out, "survivor",
		    trace_options(trace)->survives ? describe_survivor(trace) : NULL);
	varlink_put(out, "cpus", list_cpus(trace));
}

json_object *summary_trace(struct live *live)
{
	json_object *out = varlink_put_string(NULL, "name", live->name);
	struct trace *trace = live->trace;
	struct trace_status status;

	if (!out)
		return NULL;
	varlink_put_string(out, "state", look_at(live, trace, &status));
	varlink_put_flag(out, "healthy", !status.problem.code);
	varlink_put(out, "problem", summary_problem(&status.problem));
	varlink_put(out, "last_problem", summary_problem(&status.last_problem));
	varlink_put_number(out, "uid", live->uid);
	varlink_put_flag(out, "configured", live->configured);
	if (trace)
		put_figures(out, live, &status);
	return out;
}

struct tally {
	unsigned int traces, unhealthy;
	char example[RUBATO_NAME_SIZE];
};

static void count(struct live *live, void *context)
{
	struct tally *tally = context;
	struct trace_status status;

	look_at(live, live->trace, &status);
	tally->traces++;
	if (status.problem.code && !tally->unhealthy++)
		memcpy(tally->example, live->name, sizeof(tally->example));
}

void summary_line(char *line, size_t size)
{
	struct tally tally = { 0 };
	int length;

	live_each(count, &tally);
	length = snprintf(line, size, "%u trace%s", tally.traces, tally.traces == 1 ? "" : "s");
	if (tally.unhealthy)
		snprintf(line + length, size - length, ", %u unhealthy: see 'rubato status %s'",
			 tally.unhealthy, tally.example);
}
