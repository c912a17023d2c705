// SPDX-License-Identifier: MIT
#include "daemon/cli/read/reading.h"

#include <stdatomic.h>
#include <stdint.h>
#include <sys/param.h>

#include "consumer/format/schema/pattern.h"
#include "consumer/model/lead_in.h"
#include "consumer/present/text/nesting.h"
#include "consumer/read/item/stack.h"
#include "consumer/read/open/parts.h"
#include "consumer/read/symbols/debug/sources.h"
#include "consumer/read/symbols/demangle.h"
#include "consumer/read/timing/when.h"
#include "daemon/base/message.h"
#include "daemon/cli/read/running.h"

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
	{ "symbols", 0, "DIR", &option_list, FIELD(symbols),
	  "add names, lines and inlined frames from debug files here" },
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
	if (ret)
		return error_errno(error, ret, "cannot read the frequency channel");
	if (wall_is_known(*clock))
		return 0;
	error_set(error, -ENODATA, "the trace does not tell the date or the time of day");
	return error_remedy(error, "use times since boot, or since the trace's start");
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

/* A snapshot's frequency channel reaches further back than its events, which give its start. */
static bool selects_frequency(const struct reading *reading)
{
	struct selector selector;
	bool selected = !selector_init(&selector, reading->selection, reading->trace) &&
			selector.channels[RUBATO_CHANNEL_FREQUENCY];

	selector_release(&selector);
	return selected;
}

static int check_window(const struct reading *reading, const struct reading_options *options,
			s64 since, s64 until, struct error *error)
{
	u64 start = reading->trace->start, end = reading->trace->end;

	if (since > until)
		error_usage(error, "--since '%s' is later than --until '%s'", options->since,
			    options->until);
	else if (reading->grows)
		return 0;
	else if (since > (s64)end)
		error_usage(error, "--since '%s' is after the trace's end", options->since);
	else if (until < (s64)start && !selects_frequency(reading))
		error_usage(error, "--until '%s' is before the trace's start", options->until);
	else
		return 0;
	return error_remedy(error,
			    "the trace runs from %llu.%09llu to %llu.%09llu; "
			    "+ counts from its start, - from its end",
			    start / NS_PER_SECOND, start % NS_PER_SECOND, end / NS_PER_SECOND,
			    end % NS_PER_SECOND);
}

static int select_window(struct reading *reading, const struct reading_options *options,
			 struct error *error)
{
	s64 since = INT64_MIN, until = INT64_MAX;

	if (options->since && find_moment(reading, "--since", options->since, &since, error))
		return error_code(error);
	if (options->until && find_moment(reading, "--until", options->until, &until, error))
		return error_code(error);
	reading->start = reading->trace->start;
	reading->selection->since = MAX(since, 0);
	reading->selection->until = MAX(until, 0);
	reading->selection->has_until = options->until;
	return check_window(reading, options, since, until, error);
}

static int reopen(struct reading *reading, const struct parts *parts, bool outline,
		  struct error *error)
{
	history_release(&reading->history);
	reading->history = (struct history){ 0 };
	rubato_trace_close(TAKE(reading->trace));
	return parts_open(parts, outline, &reading->trace, error);
}

static bool is_date(const char *text)
{
	return text && when_parse(text, 0, 0, NULL, &(s64){ 0 }) == when_needs_clock;
}

/* Opens as little as places the window: the trace's ends, unless its wall clock matters and was set. */
static int open_outline(struct reading *reading, const struct reading_options *options,
			struct parts *parts, struct error *error)
{
	const struct wall_clock *clock;

	if (parts_keep_ends(parts, error) || reopen(reading, parts, true, error))
		return error_code(error);
	if (!is_date(options->since) && !is_date(options->until))
		return 0;
	if (reading_wall_clock(reading, &clock, error))
		return error_code(error);
	if (clock->count == 1)
		return 0;
	parts_keep_all(parts);
	return reopen(reading, parts, true, error);
}

/* Marks pair as in the whole trace. Of waits and calls, only those in the margin can be known. */
static int check_lead_in(struct reading *reading, struct parts *parts, struct error *error)
{
	unsigned int kinds = reading->pairs ? ~0U : selection_span_kinds(reading->selection);
	u64 first = reading->trace->skipped_before;
	int ret = 0;

	if (kinds & 1U << SPAN_MARK)
		ret = lead_in_lacks_marks(reading->trace, reading->selection);
	if (ret < 0)
		return error_errno(error, ret, "cannot read the trace's marks");
	if (ret) {
		parts_keep_all(parts);
		return reopen(reading, parts, false, error);
	}
	if (first && kinds & ~(1U << SPAN_MARK))
		message("waits, calls and requests that began before %llu.%09llu are left out; "
			"an earlier --since includes them",
			first / NS_PER_SECOND, first % NS_PER_SECOND);
	return 0;
}

static int open_window(struct reading *reading, const struct reading_options *options,
		       struct parts *parts, struct error *error)
{
	const struct rubato_selection *selection = reading->selection;
	bool fits_ends;

	if (open_outline(reading, options, parts, error) || select_window(reading, options, error))
		return error_code(error);
	/* An event or a CPU may have been added after the window. */
	fits_ends = !selection_check(selection, reading->trace, &(struct error){ 0 });
	if (parts_keep_window(parts, selection->since, selection->until, error))
		return error_code(error);
	if (reopen(reading, parts, false, error))
		return error_code(error);
	if (!fits_ends && selection_check(selection, reading->trace, error))
		return error_code(error);
	return check_lead_in(reading, parts, error);
}

static int open_whole(struct reading *reading, const struct reading_options *options,
		      const struct parts *parts, struct error *error)
{
	if (!reading->trace && parts_open(parts, false, &reading->trace, error))
		return error_code(error);
	if (selection_check(reading->selection, reading->trace, error))
		return error_code(error);
	return select_window(reading, options, error);
}

static const char *demangle_name(const char *name, char buffer[DEMANGLED_SIZE])
{
#ifndef HAVE_IBERTY
	static atomic_flag told = ATOMIC_FLAG_INIT;

	if (is_mangled(name) && !atomic_flag_test_and_set(&told))
		message("C++ and Rust names stay mangled: install libiberty-dev and build Rubato again");
#endif
	return demangle(name, DEMANGLE_NAME, buffer);
}

static void tell(const char *text)
{
	message("%s", text);
}

int reading_set_naming(const struct option_strings *folders, struct error *error)
{
	struct stack_naming naming = { demangle_name };
	int ret = folders ? sources_start(folders->items, folders->count, tell, error) : 0;

	if (ret < 0)
		return ret;
	if (ret)
		naming.find_source = sources_find;
	stack_set_naming(&naming);
	return 0;
}

/* What is followed has a feed of its own, which knows the operands as files. */
static int list_parts(const struct reading *reading, int argc, char **argv, struct parts *parts,
		      struct error *error)
{
	if (reading->grows)
		return parts_list((const char *const *)argv, argc, parts, error);
	return running_list_parts(argv, argc, parts, error);
}

int reading_open(struct reading *reading, const struct reading_options *options, int argc,
		 char **argv, struct error *error)
{
	CLEANUP(parts) struct parts parts = { 0 };
	int ret;

	reading->selection = rubato_selection_new();
	if (!reading->selection)
		return error_no_memory(error);
	if (select_events(reading->selection, options, error))
		return error_code(error);
	if (!reading->is_again && reading_set_naming(&options->symbols, error))
		return error_code(error);
	if (!reading->trace && list_parts(reading, argc, argv, &parts, error))
		return error_code(error);
	if ((options->since || options->until) && parts_can_skip(&parts))
		ret = open_window(reading, options, &parts, error);
	else
		ret = open_whole(reading, options, &parts, error);
	if (ret)
		return ret;
	reading->nests = reading->nests && nesting_suits(reading->trace, reading->selection);
	if (reading->nests)
		reading->selection->more_spans |= 1U << SPAN_FUNCTION;
	if (reading->takes_all) {
		reading->all = selection_widen(reading->selection, reading->takes_spans);
		if (!reading->all)
			return error_no_memory(error);
	}
	if (rubato_reader_new(reading->trace, reading_read(reading), &reading->reader))
		return error_no_memory(error);
	return 0;
}

void cleanup_reading_close(struct reading *reading)
{
	history_release(&reading->history);
	rubato_reader_free(reading->reader);
	live_free(reading->live);
	rubato_selection_free(reading->all);
	rubato_selection_free(reading->selection);
	rubato_trace_close(reading->trace);
}

void reading_warn(struct reading *reading, const char *damage)
{
	message("warning: %s", damage);
	reading->damaged = true;
}
