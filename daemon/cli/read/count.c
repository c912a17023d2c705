// SPDX-License-Identifier: MIT
#include "daemon/cli/read/count.h"

#include "consumer/analysis/count/stored.h"
#include "consumer/base/host.h"
#include "daemon/base/command.h"
#include "daemon/cli/read/print_stretches.h"

#define FIELD(name) offsetof(struct count_settings, name)

/* As enum groups_order. */
static const char *const orders[] = { "count", "sum", "p50", "p99", "max", "key", NULL };

static int parse_sort(const struct option_spec *option, const char *text, void *field,
		      struct error *error)
{
	int ret = option_choice.parse(option, text, field, error);

	if (!ret)
		++*(int *)field;
	return ret;
}

static int parse_positive(const struct option_spec *option, const char *text, void *field,
			  struct error *error)
{
	int ret = option_number.parse(option, text, field, error);

	if (!ret && !*(u64 *)field)
		return error_usage(error, "it must be at least 1");
	return ret;
}

static const struct option_type sort_type = { parse_sort };
static const struct option_type positive_type = { parse_positive };

static const struct option_spec count_options[] = {
	{ "by", 0, "FIELD,...", &option_list, FIELD(by),
	  "a row for each value; also comm, event, path, stack and so on" },
	{ "of", 0, "FIELD", &option_string, FIELD(of), "add this field's sum and percentiles" },
	{ "histogram", 0, NULL, &option_flag, FIELD(histogram), "and its spread by powers of two" },
	{ "every", 0, "TIME", &option_time, FIELD(every_ns), "count each such interval apart" },
	{ "top", 0, "N", &positive_type, FIELD(top),
	  "only the first rows (default: all, or 30 on a terminal)" },
	{ "sort", 0, "FIGURE", &sort_type, FIELD(sort),
	  "count, sum (the default with --of), p50, p99, max or key", orders },
	{ "format", 0, "FORMAT", &option_choice, FIELD(format), "text (the default), json or csv",
	  rows_format_names },
	{ "max-groups", 0, "N", &positive_type, FIELD(max_groups), "default: 1000000" },
	{ "follow", 'f', NULL, &option_flag, FIELD(follow),
	  "keep counting as a running trace or a file grows" },
	{ "live", 0, NULL, &option_flag, FIELD(live), "record the events now, and store nothing" },
	{ "jobs", 'j', "THREADS", &option_threads, FIELD(threads), "default: one for each CPU" },
	{ 0 }
};

static const struct option_spec live_options[] = {
	{ "duration", 0, "TIME", &option_time, FIELD(record.duration_ns), "stop after this long" },
	{ "only-command", 0, NULL, &option_flag, FIELD(record.rules.only_command),
	  "only COMMAND, and what it starts" },
	{ "buffer", 0, "SIZE", &option_size, FIELD(record.buffer),
	  "memory for each CPU (default: 4M)" },
	RECORDER_OPTION(FIELD(record.recorder)),
	{ "graph-depth", 0, "N", &option_number, FIELD(record.rules.graph_depth),
	  "levels of calls that -e graph:FUNCTION records (default: 8)" },
	{ "profile", 0, "HZ", &positive_type, FIELD(record.profile_hz),
	  "count samples of busy CPUs, taken this many times a second" },
	{ 0 }
};

static void warn(void *reading, const char *damage)
{
	reading_warn(reading, damage);
}

static int count_traces(struct answer *answer, int argc, char **argv, struct error *error)
{
	CLEANUP(reading_close) struct reading reading = { 0 };
	CLEANUP(print_stretches) struct print_stretches stretches = { 0 };
	const struct count_settings *settings = answer->settings;
	int ret = reading_open(&reading, &settings->reading, argc, argv, error);

	if (ret && argc && access(argv[0], F_OK) && !host_check_program(argv[0], NULL))
		return error_remedy(error, "to run it and count meanwhile, add --live");
	if (!ret)
		ret = answer_begin(answer, &reading, error);
	if (ret)
		return ret;
	ret = count_stored(&(struct stored_count){ reading.trace, reading.selection,
						   settings->threads, warn, &reading },
			   &answer->groups);
	ret = answer_end(answer, ret, error);
	if (!ret)
		ret = print_stretches_find(&stretches, &reading, false);
	if (!ret)
		ret = print_stretches_until(&stretches, UINT64_MAX, NULL);
	return ret ? ret : reading.damaged;
}

static int check_source(const struct count_settings *settings, struct error *error)
{
	const struct trace_options *record = &settings->record;

	if (settings->live && settings->follow)
		return error_usage(error,
				   "--live records by itself, and --follow reads another's trace");
	if (settings->live && (settings->reading.since || settings->reading.until)) {
		error_usage(error, "--live counts from now on, and takes no --since or --until");
		return error_remedy(error, "end it with --duration");
	}
	if (!settings->live &&
	    (record->duration_ns || record->rules.only_command || record->rules.graph_depth ||
	     record->buffer || record->profile_hz)) {
		error_usage(error,
			    "--duration, --only-command, --buffer and --profile need --live, "
			    "as does --graph-depth");
		return error_remedy(error,
				    "add that, or select from a trace with --until and --pid");
	}
	return 0;
}

static int run_count(void *data, int argc, char **argv, struct error *error)
{
	CLEANUP(answer) struct answer answer = { 0 };
	const struct count_settings *settings = data;

	if (check_source(settings, error) || answer_parse(&answer, settings, error))
		return error_code(error);
	if (settings->live)
		return count_live(&answer, argv, error);
	if (settings->follow)
		return count_follow(&answer, argc, argv, error);
	return count_traces(&answer, argc, argv, error);
}

const struct command command_count = {
	.name = "count",
	.usage = "[TRACE...|NAME|--live] [OPTIONS] [-- COMMAND...]",
	.summary = "Count events or spans by their fields, with sums and percentiles",
	.details =
		"Besides its own fields, every event has cpu, tid, pid, comm, cgroup, event, stack and\n"
		"function, and a syscall has the path of its file. --live lasts until COMMAND ends,\n"
		"--duration passes or Ctrl-C.\n\n"
		"  rubato count --by event\n"
		"  rubato count -e sys_exit_read --where 'ret > 0' --by comm --of ret --histogram\n"
		"  rubato count -e span:syscall --by syscall,path --of duration --top 10\n"
		"  rubato count --live -e sys_enter_openat --by comm --every 1s\n",
	.groups = { { NULL, count_options },
		    { "Selection", reading_option_table, FIELD(reading) },
		    { "With --live", live_options } },
	.settings_size = sizeof(struct count_settings),
	.max_operands = -1,
	.run = run_count,
};
