// SPDX-License-Identifier: MIT
#include "daemon/cli/read/reading.h"

#include "consumer/format/schema/pattern.h"
#include "consumer/read/timing/when.h"
#include "daemon/base/message.h"

#define FIELD(name) offsetof(struct reading_options, name)

const struct option_spec reading_option_table[] = {
	{ "events", 'e', "GLOB,...", &option_list, FIELD(events), "only these events" },
	{ "cpu", 0, "LIST", &option_cpus, FIELD(cpus), "only these CPUs, such as 0,2-5" },
	{ "pid", 0, "LIST", &option_list, FIELD(pids), "only these processes or threads" },
	{ "comm", 0, "GLOB", &option_list, FIELD(comms), "only tasks with such a name" },
	{ "cgroup", 0, "PATH", &option_list, FIELD(cgroups), "only tasks in or below this cgroup" },
	{ "where", 0, "EXPR", &option_string, FIELD(where), "only events for which this holds" },
	{ "since", 0, "WHEN", &option_string, FIELD(since),
	  "from 12.5 (as printed), +2s, -2s (from the end) or a date" },
	{ "until", 0, "WHEN", &option_string, FIELD(until), "up to and including then" },
	{ 0 }
};

static int select_events(struct rubato_selection *selection, const struct reading_options *options,
			 struct error *error)
{
	int ret = 0;

	selection->cpus = options->cpus;
	for (size_t i = 0; i < options->events.count && !ret; i++)
		ret = pattern_list_add(&selection->events, options->events.items[i], error);
	for (size_t i = 0; i < options->pids.count && !ret; i++)
		ret = selection_add_pids(selection, options->pids.items[i], error);
	for (size_t i = 0; i < options->comms.count && !ret; i++)
		if (rubato_selection_add_comm(selection, options->comms.items[i]))
			ret = error_no_memory(error);
	for (size_t i = 0; i < options->cgroups.count && !ret; i++)
		if (selection_add_cgroup(selection, options->cgroups.items[i]))
			ret = error_no_memory(error);
	if (!ret && options->where && expr_parse(options->where, &selection->where, error))
		return error_prefix(error, "--where");
	return ret;
}

int reading_wall_clock(struct reading *reading, const struct wall_clock **clock,
		       struct error *error)
{
	int ret = reading->history.wall.count ? 0 : history_read(reading->trace, &reading->history);

	*clock = &reading->history.wall;
	return ret ? error_errno(error, ret, "cannot read the frequency channel") : 0;
}

static int find_moment(struct reading *reading, const char *option, const char *text, s64 *time,
		       struct error *error)
{
	const struct rubato_trace *trace = reading->trace;
	const char *problem = when_parse(text, trace->start, trace->end, NULL, time);
	const struct wall_clock *clock;

	if (problem == when_needs_clock) {
		if (reading_wall_clock(reading, &clock, error))
			return error_code(error);
		problem = when_parse(text, trace->start, trace->end, clock, time);
	}
	return problem ? error_usage(error, "%s '%s': %s", option, text, problem) : 0;
}

static int select_span(struct reading *reading, const struct reading_options *options,
		       struct error *error)
{
	const struct rubato_trace *trace = reading->trace;
	s64 since = INT64_MIN, until = INT64_MAX;

	if ((options->since && find_moment(reading, "--since", options->since, &since, error)) ||
	    (options->until && find_moment(reading, "--until", options->until, &until, error)))
		return error_code(error);
	if (since > until) {
		error_usage(error, "--since '%s' is later than --until '%s'", options->since,
			    options->until);
		return error_remedy(error,
				    "swap them; + counts from the trace's start, - from its end");
	}
	if (since > (s64)trace->end || until < (s64)trace->start)
		message("warning: %s lies %s the trace, which runs from %.6f to %.6f",
			until < (s64)trace->start ? "--until" : "--since",
			until < (s64)trace->start ? "before" : "after", (double)trace->start / 1e9,
			(double)trace->end / 1e9);
	reading->selection->since = since > 0 ? since : 0;
	reading->selection->until = until > 0 ? until : 0;
	reading->selection->has_until = options->until;
	return 0;
}

int reading_open(struct reading *reading, const struct reading_options *options, int argc,
		 char **argv, struct error *error)
{
	int ret;

	reading->selection = rubato_selection_new();
	if (!reading->selection)
		return error_no_memory(error);
	ret = select_events(reading->selection, options, error);
	if (!ret && !reading->trace)
		ret = trace_open((const char *const *)argv, argc, &reading->trace, error);
	ret = ret ?: selection_check(reading->selection, reading->trace, error);
	ret = ret ?: select_span(reading, options, error);
	if (!ret && rubato_reader_new(reading->trace, reading->selection, &reading->reader))
		return error_no_memory(error);
	return ret;
}

void cleanup_reading_close(struct reading *reading)
{
	history_release(&reading->history);
	rubato_reader_free(reading->reader);
	rubato_selection_free(reading->selection);
	rubato_trace_close(reading->trace);
}

void reading_warn(struct reading *reading, const char *damage)
{
	message("warning: %s", damage);
	reading->damaged = true;
}
