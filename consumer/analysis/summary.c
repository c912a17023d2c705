// SPDX-License-Identifier: MIT
/* The stretch of time that a report is about, and the holes in it. */
#include "consumer/model/descriptors.h"
#include "consumer/read/reader/reader.h"

static const struct trace_stream *events_stream(const struct rubato_trace *trace, size_t index)
{
	const struct trace_stream *stream = trace->streams[index];

	return stream->channel == RUBATO_CHANNEL_EVENTS && stream->count ? stream : NULL;
}

static int list_cpus(struct analysis *analysis)
{
	const struct rubato_trace *trace = analysis->trace;
	size_t count = trace->stream_count ? trace->streams[trace->stream_count - 1]->cpu + 1 : 0;
	struct cpu *cpu;

	analysis->cpus = calloc(count + 1, sizeof(*analysis->cpus));
	if (!analysis->cpus)
		return -ENOMEM;
	analysis->cpu_count = count;
	for (size_t i = 0; i < trace->stream_count; i++) {
		const struct trace_stream *stream = events_stream(trace, i);

		cpu = &analysis->cpus[trace->streams[i]->cpu];
		cpu->present = true;
		cpu->traced |= !!stream;
		if (stream)
			cpu->end = MAX(cpu->end, stream->packets[stream->count - 1].end_time);
	}
	for_each_cpu(cpu, analysis) {
		cpu->number = cpu - analysis->cpus;
		cpu->selected = cpu->present &&
				selector_takes_cpu(&analysis->selector, (int)cpu->number);
		cpu->since = cpu->khz_since = cpu->slice.start = trace->start;
		cpu->idle.comm = "idle";
		analysis->some_untraced |= cpu->present && !cpu->traced;
	}
	return 0;
}

/* The first moment from which no CPU's events have been overwritten. */
static u64 covered_start(const struct rubato_trace *trace)
{
	u64 start = trace->start;

	for (size_t i = 0; i < trace->stream_count; i++) {
		const struct trace_stream *stream = events_stream(trace, i);

		if (stream && stream->packets[0].written)
			start = MAX(start, stream->packets[0].time);
	}
	return start;
}

int window_prepare(struct analysis *analysis)
{
	const struct rubato_selection *selection = analysis->request->selection;
	const struct rubato_trace *trace = analysis->trace;
	int ret = list_cpus(analysis) ?: gaps_find(trace, &analysis->gaps);

	analysis->whole_since = trace->start;
	analysis->end = selection->has_until ? MIN(selection->until, trace->end) : trace->end;
	analysis->start = MAX(covered_start(trace), selection->since);
	return ret;
}

void window_interrupt(struct analysis *analysis, u64 time)
{
	struct cpu *cpu;

	for_each_cpu(cpu, analysis)
		sched_drop_cpu(analysis, cpu, time);
}

void window_resume(struct analysis *analysis, u64 time)
{
	window_interrupt(analysis, time);
	analysis->whole_since = MAX(analysis->whole_since, time);
}

void window_note_loss(struct analysis *analysis, const struct rubato_item *loss)
{
	struct cpu *cpu;

	if (loss->stream && loss->stream->channel != RUBATO_CHANNEL_EVENTS) {
		analysis->frequency_lost += loss->kind == RUBATO_ITEM_LOST ? loss->lost : 0;
		return;
	}
	if (loss->kind == RUBATO_ITEM_LOST && loss->stamp.time >= analysis->start)
		analysis->report->lost += loss->lost;
	/* A log has no stream, and no wait depends on its messages. */
	if (!loss->stream)
		return;
	cpu = &analysis->cpus[loss->cpu];
	sched_drop_cpu(analysis, cpu, loss->since);
	sched_drop_cpu(analysis, cpu, loss->stamp.time);
	analysis->whole_since = MAX(analysis->whole_since, loss->stamp.time);
	files_forget(analysis);
}

void on_pause(struct analysis *analysis, const struct event *event)
{
	bool paused = event_number(event, 0);

	if (paused && !analysis->paused_since) {
		analysis->paused_since = event->time;
		/* One that is never resumed is no gap, but the end. */
		if (gaps_cross(&analysis->gaps, event->time, event->time + 1))
			window_interrupt(analysis, event->time);
	} else if (!paused && analysis->paused_since) {
		analysis->paused_ns += within_window(analysis, analysis->paused_since, event->time);
		analysis->paused_since = 0;
		window_resume(analysis, event->time);
		files_forget(analysis);
	}
}

static const char *join_paths(struct report *report, const struct report_request *request)
{
	const char *title = request->path_count ? request->paths[0] : "";

	if (request->path_count > 1)
		return report_printf(report, "%s and %zu more", title, request->path_count - 1);
	return report_printf(report, "%s", title);
}

static bool was_recorded_with(const struct rubato_trace *trace, const char *option)
{
	for (size_t i = 0; i < trace->recording_count; i++)
		if (strstr(schema_description(trace->recordings[i]->schema)->options, option))
			return true;
	return false;
}

/* Returns whether some of the lost events are among them. */
static bool note_stretches(struct report *report)
{
	bool counted = false;

	for (unsigned int cause = 0; cause <= UINT8_MAX; cause++) {
		struct stretch all;

		if (!stretches_sum(&report->incomplete, cause, &all))
			continue;
		counted |= all.counted;
		report_note(report, &report->notes, "Between %s and %s, %s.",
			    report_moment(all.since).text, report_moment(all.until).text,
			    stretch_sentence(&all).text);
	}
	return counted;
}

static void note_holes(struct analysis *analysis)
{
	const struct rubato_trace *trace = analysis->trace;
	struct report *report = analysis->report;
	struct report_notes *notes = &report->notes;
	bool withheld = note_stretches(report);

	if (covered_start(trace) > trace->start && covered_start(trace) == analysis->start)
		report_note(
			report, notes,
			"All CPUs cover the window from %s to %s. Before it, the flight recorder "
			"had overwritten some CPUs' events, so the %s from %s is left out.",
			report_moment(report->start).text, report_moment(report->end).text,
			report_length(analysis->start - trace->start).text,
			report_moment(trace->start).text);
	if (report->lost)
		report_note(
			report, notes,
			"Counts are too low by the lost events, and a stall that crosses a loss is "
			"left out.%s",
			withheld ? "" : " Record with a larger --buffer, or fewer events.");
	if (analysis->paused_ns >= MS)
		report_note(report, notes, "The trace was paused for %s, which is left out.",
			    report_length(analysis->paused_ns).text);
	if (analysis->some_untraced)
		report_note(
			report, notes,
			"Not all CPUs were traced, so a task that seems to wait may have run on "
			"another. Record without --cpu to be sure.");
	if (was_recorded_with(trace, "--where "))
		report_note(
			report, notes,
			"The trace was recorded with --where. If that left out one end of a wait, "
			"its length here is wrong.");
}

void window_describe(struct analysis *analysis)
{
	const struct rubato_trace *trace = analysis->trace;
	const char *host = trace->recording_count ?
				   schema_description(trace->recordings[0]->schema)->host :
				   "";
	struct report *report = analysis->report;
	u64 cpus = 0;

	for (size_t i = 0; i < analysis->cpu_count; i++)
		cpus += analysis->cpus[i].traced;
	report->start = MIN(analysis->start, analysis->end);
	report->end = analysis->end;
	report->recorded_ns = report->end - report->start;
	report->recorded_ns -= MIN(analysis->paused_ns, report->recorded_ns);
	if (stretches_find(trace, report->start, report->end, &report->incomplete))
		report->failed = true;
	if (report->incomplete.items)
		report_own(report, report->incomplete.items);
	report->title = join_paths(report, analysis->request);
	report->summary =
		report_printf(report, "%s from %s%s%s, %s%s event%s, %s lost%s.",
			      report_length(report->end - report->start).text,
			      report_moment(report->start).text, *host ? " on " : "", host,
			      cpus ? report_printf(report, "%llu CPU%s, ", cpus, plural(cpus)) : "",
			      value_count(report->events).text, plural(report->events),
			      report->lost ? value_count(report->lost).text : "none",
			      report->incomplete.count ? ", incomplete" : "");
	note_holes(analysis);
}
