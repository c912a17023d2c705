// SPDX-License-Identifier: MIT
#include "consumer/analysis/summary.h"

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
			    report_moment(report->clock, all.since).text,
			    report_moment(report->clock, all.until).text,
			    stretch_sentence(&all).text);
	}
	return counted;
}

static void note_holes(struct report *report, const struct model *model)
{
	const struct rubato_trace *trace = model->trace;
	struct report_notes *notes = &report->notes;
	bool withheld = note_stretches(report);

	if (model->covered_since > trace->start && model->covered_since == model->start)
		report_note(
			report, notes,
			"All CPUs cover the window from %s to %s. Before it, the flight recorder "
			"had overwritten some CPUs' events, so the %s from %s is left out.",
			report_moment(report->clock, report->start).text,
			report_moment(report->clock, report->end).text,
			report_length(model->start - trace->start).text,
			report_moment(report->clock, trace->start).text);
	if (report->lost)
		report_note(
			report, notes,
			"Counts are too low by the lost events, and a stall that crosses a loss is "
			"left out.%s",
			withheld ? "" : " Record with a larger --buffer, or fewer events.");
	if (model->paused_ns >= MS)
		report_note(report, notes, "The trace was paused for %s, which is left out.",
			    report_length(model->paused_ns).text);
	if (model->some_untraced)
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

void summary_begin(struct report *report, const struct model *model)
{
	report->start = MIN(model->start, model->end);
	report->end = model->end;
	report->recorded_ns = report->end - report->start;
	report->recorded_ns -= MIN(model->paused_ns, report->recorded_ns);
}

void summary_finish(struct report *report, const struct model *model,
		    const struct report_request *request)
{
	const struct rubato_trace *trace = model->trace;
	const char *host = trace->recording_count ?
				   schema_description(trace->recordings[0]->schema)->host :
				   "";
	const struct cpu *cpu;
	u64 cpus = 0;

	for_each_cpu(cpu, model)
		cpus += cpu->traced;
	report->events = model->events;
	report->lost = model->lost;
	if (stretches_find(trace, report->start, report->end, &report->incomplete))
		report->failed = true;
	if (report->incomplete.items)
		report_own(report, report->incomplete.items);
	report->title = join_paths(report, request);
	report->summary = report_printf(
		report, "%s from %s%s%s, %s%s event%s, %s lost%s.",
		report_length(report->end - report->start).text,
		report_moment(report->clock, report->start).text, *host ? " on " : "", host,
		cpus ? report_printf(report, "%llu CPU%s, ", cpus, plural(cpus)) : "",
		value_count(report->events).text, plural(report->events),
		report->lost ? value_count(report->lost).text : "none",
		report->incomplete.count ? ", incomplete" : "");
	note_holes(report, model);
}
