// SPDX-License-Identifier: MIT
#include <signal.h>

#include "consumer/base/text/value.h"
#include "consumer/present/text/nesting.h"
#include "daemon/base/command.h"
#include "daemon/base/message.h"
#include "daemon/cli/read/follow.h"
#include "daemon/cli/read/listing.h"
#include "daemon/cli/read/print_strace.h"

struct print_settings {
	struct reading_options reading;
	int format;
	int time;
	u64 threads;
	bool count;
	bool follow;
};

/* The printer's, and one more. */
#define FORMAT_STRACE (PRINTER_MESSAGE + 1)
static const char *const format_names[] = { "text", "json", "csv", "message", "strace", NULL };

#define FIELD(name) offsetof(struct print_settings, name)

static const struct option_spec print_options[] = {
	{ "format", 0, "FORMAT", &option_choice, FIELD(format),
	  "text (the default), json, csv, message or strace", format_names },
	{ "time", 0, "STYLE", &option_choice, FIELD(time),
	  "boot (the default), start, delta, local, utc or cycles", time_style_names },
	{ "count", 0, NULL, &option_flag, FIELD(count), "print only the number of events" },
	{ "follow", 'f', NULL, &option_flag, FIELD(follow),
	  "keep printing as a running trace or a file grows" },
	{ "jobs", 'j', "THREADS", &option_threads, FIELD(threads), "default: one for each CPU" },
	{ 0 }
};

static int print_count(struct reading *reading)
{
	const struct rubato_item *damage;
	uint64_t count = 0;
	int ret;

	while ((ret = rubato_reader_count(reading->reader, &count, &damage)) > 0)
		reading_warn(reading, damage->message);
	if (!ret)
		printf("%llu\n", (u64)count);
	return ret;
}

/* Bare messages have no line for a loss. */
static void tell_loss(const struct rubato_item *loss)
{
	message("warning: %s %s %s here", value_count(loss->lost).text,
		loss->stream ? "events were" : "messages were",
		loss->kind == RUBATO_ITEM_LOST ? "lost" : "overwritten");
}

static int print_items(struct reading *reading, struct print_stretches *stretches,
		       struct printer *printer, struct outbuf *output)
{
	struct nesting nesting = { printer, output };
	const struct rubato_item *item;
	int ret = 0;

	while (!ret && (ret = rubato_reader_next(reading->reader, &item)) > 0) {
		if (unlikely(item->stamp.time >= stretches->due)) {
			ret = nesting_flush(&nesting);
			if (!ret)
				ret = print_stretches_until(stretches, item->stamp.time, printer);
			if (ret)
				break;
		}
		if (likely(item->kind == RUBATO_ITEM_EVENT) ||
		    (item->kind != RUBATO_ITEM_DAMAGE && printer_shows_losses(printer))) {
			ret = reading->nests ? nesting_put(&nesting, item) :
					       printer_put(printer, item);
			continue;
		}
		ret = outbuf_flush(output);
		if (item->kind == RUBATO_ITEM_DAMAGE)
			reading_warn(reading, item->message);
		else
			tell_loss(item);
	}
	if (!ret)
		ret = nesting_flush(&nesting);
	if (!ret)
		ret = print_stretches_until(stretches, UINT64_MAX, printer);
	return outbuf_flush(output) ?: ret;
}

static int set_time_style(struct reading *reading, struct printer *printer, int kind,
			  struct error *error)
{
	struct time_style style = { kind, reading->start };

	if (time_style_is_wall(kind) && reading_wall_clock(reading, &style.wall, error))
		return error_code(error);
	printer_set_time_style(printer, &style);
	return 0;
}

static int print_lines(struct reading *reading, struct print_stretches *stretches,
		       const struct print_settings *settings, struct error *error)
{
	struct outbuf output = { .fd = STDOUT_FILENO };
	bool as_strace = settings->format == FORMAT_STRACE;
	enum printer_format format = as_strace ? PRINTER_TEXT : settings->format;
	CLEANUP(printer_free)
	struct printer *printer = printer_new(printer_format_for(format, output.fd), &output);
	int ret = printer ? set_time_style(reading, printer, settings->time, error) : -ENOMEM;

	if (!ret && as_strace) {
		ret = print_strace(reading, stretches, printer, &output, error);
		return reading_end_output(&output, ret, error);
	}
	if (!ret)
		ret = printer_begin(printer);
	if (!ret)
		ret = print_items(reading, stretches, printer, &output);
	while (!ret && reading->live && (ret = follow_wait(reading, error)) > 0) {
		if (ret == LIVE_REOPENED)
			printer_forget_classes(printer);
		ret = print_stretches_find(stretches, reading, true);
		if (!ret)
			ret = print_items(reading, stretches, printer, &output);
	}
	return reading_end_output(&output, ret, error);
}

/*
 * Threads gain only where lines are few, and where a line does not depend on the one before. One
 * reader counts events by name as fast as two that hand each on.
 */
static bool suits_threads(const struct print_settings *settings)
{
	const struct reading_options *select = &settings->reading;

	return ((select->events.count && !settings->count) || select->pids.count ||
		select->comms.count || select->cgroups.count || select->where) &&
	       !settings->follow && settings->time == SHOW_BOOT &&
	       settings->format < PRINTER_MESSAGE;
}

static int run_print(void *data, int argc, char **argv, struct error *error)
{
	CLEANUP(reading_close) struct reading reading = { 0 };
	const struct print_settings *settings = data;
	CLEANUP(print_stretches) struct print_stretches stretches = { 0 };
	struct listing listing = { .threads = settings->threads, .format = settings->format };
	int ret;

	if (settings->follow && settings->count)
		return error_usage(error, "--count waits for the end, and --follow for ever");
	if (settings->count && settings->format == FORMAT_STRACE)
		return error_usage(error, "--count counts events, and --format strace joins them");
	reading.pairs = reading.takes_all = settings->format == FORMAT_STRACE;
	reading.nests = settings->format == PRINTER_TEXT && !settings->count;
	ret = settings->follow ? follow_open(&reading, &settings->reading, argc, argv, error) :
				 reading_open(&reading, &settings->reading, argc, argv, error);
	if (!ret)
		ret = print_stretches_find(&stretches, &reading, settings->follow);
	if (!ret && settings->count)
		ret = print_stretches_until(&stretches, UINT64_MAX, NULL);
	if (ret)
		return ret;
	/* A reader that has left, as `head` does, is no failure, even under pipefail. */
	signal(SIGPIPE, SIG_IGN);
	if (suits_threads(settings) && !reading.nests && stretches.due == UINT64_MAX)
		return reading_list(&reading, &listing, settings->count, error);
	ret = settings->count ? print_count(&reading) :
				print_lines(&reading, &stretches, settings, error);
	if (ret)
		return ret;
	return reading.damaged;
}

const struct command command_print = {
	.name = "print",
	.usage = "[TRACE...] [OPTIONS]",
	.summary = "Print a trace's events in time order",
	.details =
		"TRACE is a trace, a folder of chunks or snapshots, or the name of a running trace.\n"
		"With none, it is the newest trace in the current folder.\n\n"
		"  rubato print --follow flight -e mark\n"
		"  rubato print -e 'sys_*_openat' --comm make\n"
		"  rubato print --format strace --comm make\n"
		"  rubato print build.trace --cpu 0 --format json\n",
	.groups = { { NULL, print_options },
		    { "Selection", reading_option_table, FIELD(reading) } },
	.settings_size = sizeof(struct print_settings),
	.max_operands = -1,
	.run = run_print,
};
