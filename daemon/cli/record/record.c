// SPDX-License-Identifier: MIT
#include <bsd/string.h>
#include <sys/param.h>

#include "consumer/base/cleanup.h"
#include "consumer/base/text/value.h"
#include "consumer/format/flat/block.h"
#include "daemon/base/command.h"
#include "daemon/base/message.h"
#include "daemon/cli/record/recording.h"

static void name_output(char *name, size_t size, unsigned int attempt)
{
	time_t now = time(NULL);
	struct tm date;
	size_t length = strftime(name, size, "rubato-%Y%m%d-%H%M%S", localtime_r(&now, &date));

	if (attempt > 1)
		snprintf(name + length, size - length, "-%u", attempt);
}

static int start(struct recording_run *recording, const struct trace_options *options,
		 struct error *error)
{
	char name[64];
	struct trace_setup setup = recording_setup(recording, options);

	setup.output = name;
	for (unsigned int attempt = 1;; attempt++) {
		int ret;

		name_output(name, sizeof(name), attempt);
		if (options->compress)
			strlcat(name, FLAT_SUFFIX, sizeof(name));
		if (!options->output && !access(name, F_OK))
			continue;
		ret = trace_start(&setup, &recording->trace, error);
		/* Another recorder may have taken the name in the same second. */
		if (options->output || (ret != -EEXIST && ret != -EBUSY) || access(name, F_OK))
			return ret;
		*error = (struct error){ 0 };
	}
}

static void advise(struct trace *trace, const struct trace_status *status)
{
	const struct ring_set *set = trace_rings(trace);
	const struct ring *ring = ring_set_first(set, RUBATO_CHANNEL_EVENTS);
	bool dropped = status->total.lost >
		       status->total.unstored + status->withheld + status->programs_lost;
	u64 limit = trace_options(trace)->keep.size;
	u64 larger = MIN(MAX(4ULL * ring_size(ring), 4 << 20), RUBATO_RING_MAX);

	if (dropped && status->last_problem.code && !status->problem.code)
		message("events were lost while the output failed (%s); a larger --buffer bridges longer",
			status->last_problem.cause);
	else if (dropped && status->triggers_fired)
		message("the buffer filled between a trigger and its snapshot: raise --buffer");
	else if (dropped && set->flight_recorder)
		message("some events did not fit into a sub-buffer: raise --subbuf-size");
	else if (dropped && !status->problem.code)
		message("to lose none, try --buffer %lluM, fewer events with -e, or a faster disk",
			larger >> 20);
	if (status->programs_lost)
		message("%s of the programs' spans, instants and counters were lost",
			value_count(status->programs_lost).text);
	if (trace_options(trace)->rules.triggers.count)
		message("triggers: %llu fired, %llu held off", status->triggers_fired,
			status->triggers_held_off);
	if (limit && status->disk_bytes > limit)
		message("the trace is larger than --keep-size, since its newest events are always kept");
	if (status->spans_evicted)
		message("%llu open spans gave way to others, and could not fire",
			status->spans_evicted);
	if (status->frequency_lost && !status->last_problem.code)
		message("%s frequency changes were lost: raise --frequency-buffer",
			value_count(status->frequency_lost).text);
}

/* Returns whether anything may be missing that is not counted. */
static bool tell_doubts(const struct trace_status *status)
{
	bool uncounted = false;

	for (size_t i = 0; i < status->incomplete_count; i++) {
		message("%s", stretch_sentence(&status->incomplete[i].all).text);
		uncounted |= !status->incomplete[i].all.counted;
	}
	return uncounted;
}

static void summarise(struct trace *trace)
{
	struct trace_status status;
	char overwritten[64] = "";
	bool uncounted;

	trace_status(trace, &status);
	advise(trace, &status);
	uncounted = tell_doubts(&status);
	if (status.total.overwritten)
		snprintf(overwritten, sizeof(overwritten), ", %llu overwritten",
			 status.total.overwritten);
	message("recorded %llu events in %s, %llu lost%s%s: %s (%s)%s", status.total.events,
		value_time(status.elapsed_ns).text, status.total.lost, overwritten,
		uncounted ? ", incomplete" : "", trace_output(trace),
		value_size(status.disk_bytes).text,
		retention_summary(&status.removed, trace_rings(trace)->flight_recorder).text);
}

/* Returns COMMAND's status, or 0 without one. */
static int record(const struct trace_options *options, char **argv, struct error *error)
{
	bool piped = options->output && !strcmp(options->output, "-");
	struct recording_run recording = { 0 };
	int ret;

	message_keep_out_of(options->output);
	ret = recording_prepare(&recording, argv, piped ? STDERR_FILENO : STDOUT_FILENO, error);
	if (!ret)
		ret = start(&recording, options, error);
	if (ret) {
		child_cancel(&recording.child);
		return ret;
	}
	if (!*argv && !options->duration_ns && isatty(STDERR_FILENO))
		message("recording to %s; Ctrl-C ends it", trace_output(recording.trace));
	ret = recording_see_through(&recording, error);
	if (ret == -EINTR)
		return ret;
	summarise(recording.trace);
	/* All is stored, so a signal may now cut short the wait for hooks. */
	if (options->hook)
		sigprocmask(SIG_UNBLOCK, &recording.signals, NULL);
	trace_free(recording.trace, true);
	if (ret)
		return ret;
	return recording_exit_status(&recording);
}

static int choose_events(struct trace_options *options, struct error *error)
{
	if (options->events.count)
		return 0;
	return option_set(option_find(trace_option_table, "events"), options, "explain", error);
}

static int run(void *settings, int argc, char **argv, struct error *error)
{
	int ret = choose_events(settings, error);

	if (!ret)
		ret = trace_options_check(settings, error);
	if (!ret && argc && host_check_program(argv[0], error))
		return error->code == -ENOENT ? EXIT_NOT_FOUND : EXIT_CANNOT_RUN;
	if (!ret)
		ret = record(settings, argv, error);
	return ret < 0 && argc && !error->usage ? EXIT_OWN_FAILURE : ret;
}

const struct command command_record = {
	.name = "record",
	.usage = "[OPTIONS] [-- COMMAND...]",
	.summary = "Trace the whole system until COMMAND ends, --duration passes or Ctrl-C",
	.details =
		"Without -o, the trace is a new folder in the current one. Without -e, it has the set\n"
		"'explain': all that 'rubato report' uses, with samples and the stacks of long waits.\n\n"
		"Examples:\n"
		"  rubato record -- make\n"
		"  rubato record -e 'default,syscalls:*' --duration 10s -o busy\n"
		"  rubato record --mode overwrite --buffer 64M\n",
	.groups = { { NULL, trace_option_table } },
	.settings_size = sizeof(struct trace_options),
	.max_operands = -1,
	.runs_program = true,
	.run = run,
};
