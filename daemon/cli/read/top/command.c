// SPDX-License-Identifier: MIT
/* The options of `rubato top`, and its plain text. */
#include <locale.h>

#include "daemon/base/command.h"
#include "daemon/base/message.h"
#include "daemon/cli/read/top/screen.h"

#define INTERVAL_LEAST_NS (NS_PER_SECOND / 10)
#define INTERVAL_MOST_NS (3600 * NS_PER_SECOND)
#define PLAIN_WIDTH 100

struct settings {
	u64 interval_ns;
	u64 count;
	int order;
	char *filter;
	bool plain;
	bool own;
	int recorder;
	struct option_strings events;
};

static const struct option_spec options[] = {
	{ "every", 'd', "TIME", &option_time, offsetof(struct settings, interval_ns),
	  "the length of an interval (default: 1s)" },
	{ "count", 'n', "N", &option_number, offsetof(struct settings, count),
	  "end after so many intervals" },
	{ "sort", 0, "COLUMN", &option_choice, offsetof(struct settings, order),
	  "run (default), queued, blocked, longest, wakeups, tid or name", top_order_names },
	{ "filter", 0, "TEXT", &option_string, offsetof(struct settings, filter),
	  "only tasks with this in their name, or with this tid or pid" },
	{ "plain", 'b', NULL, &option_flag, offsetof(struct settings, plain),
	  "print plain text, as without a terminal" },
	{ "own", 0, NULL, &option_flag, offsetof(struct settings, own),
	  "record by itself, even if there is a flight recorder" },
	{ "events", 'e', "GLOB,...", &option_list, offsetof(struct settings, events),
	  "record by itself, with these events too" },
	RECORDER_OPTION(offsetof(struct settings, recorder)),
	{},
};

struct paper {
	struct canvas canvas;
	size_t spaces; /* are written only if something follows them */
};

static void write_plain(struct canvas *canvas, enum style style, const char *text, size_t size)
{
	struct paper *paper = (struct paper *)canvas;
	size_t used = size;

	while (used && text[used - 1] == ' ')
		used--;
	for (; used && paper->spaces; paper->spaces--)
		putchar_unlocked(' ');
	fwrite_unlocked(text, 1, used, stdout);
	paper->spaces += size - used;
}

static void end_plain_line(struct canvas *canvas)
{
	((struct paper *)canvas)->spaces = 0;
	putchar_unlocked('\n');
}

static int print_scenes(struct top *top, struct top_source *source, u64 count, struct error *error)
{
	for (u64 shown = 0, told = 0; !count || shown < count;) {
		struct paper paper = { { write_plain, end_plain_line, PLAIN_WIDTH, INT_MAX } };
		CLEANUP(scene_free) struct scene *scene = NULL;
		int ret = top_source_next(source, &scene, error);

		if (ret <= 0)
			return ret;
		if (!scene)
			continue;
		top->scene = scene;
		if (top_arrange(top))
			return error_no_memory(error);
		top_draw_plain(top, &paper.canvas, told);
		told = source->news.serials;
		shown++;
		if (fflush(stdout))
			return errno == EPIPE ? 0 :
						error_errno(error, -errno,
							    "cannot write to standard output");
	}
	return 0;
}

static bool wants_screen(const struct settings *settings)
{
	if (settings->plain || !isatty(STDIN_FILENO) || !isatty(STDOUT_FILENO))
		return false;
#if HAVE_NCURSES
	if (screen_is_possible())
		return true;
	message("TERM names no terminal with a screen, so this is plain text");
#else
	message("this is plain text: for a screen, install libncurses-dev and build Rubato again");
#endif
	return false;
}

static bool records_anew(const struct settings *settings)
{
	return settings->own || settings->events.count || settings->recorder;
}

static int check(const struct settings *settings, int argc, struct error *error)
{
	u64 interval = settings->interval_ns;

	if (interval && (interval < INTERVAL_LEAST_NS || interval > INTERVAL_MOST_NS))
		return error_usage(error, "--every takes from 100ms to 1h");
	if (argc && records_anew(settings))
		return error_usage(
			error,
			"--own, -e and --recorder record anew, so they take no trace's name");
	if (settings->filter && strlen(settings->filter) >= TOP_FILTER_SIZE)
		return error_usage(error, "--filter takes at most %d bytes", TOP_FILTER_SIZE - 1);
	return 0;
}

static void cleanup_top(struct top *top)
{
	free(top->rows);
}

static int run(void *argument, int argc, char **argv, struct error *error)
{
	const struct settings *settings = argument;
	struct source_request request = { argc ? argv[0] : NULL, records_anew(settings),
					  &settings->events, settings->interval_ns ?: NS_PER_SECOND,
					  settings->recorder };
	int (*show)(struct top *, struct top_source *, u64, struct error *) = print_scenes;
	CLEANUP(top_source) struct top_source source = { 0 };
	CLEANUP(top) struct top top = { .news = &source.news, .order = settings->order };

	if (check(settings, argc, error))
		return error_code(error);
	setlocale(LC_CTYPE, "");
	if (wants_screen(settings)) {
#if HAVE_NCURSES
		show = screen_run;
		request.notice = screen_notice;
#endif
	}
	if (top_source_open(&source, &request, error))
		return error_code(error);
	top.source = source.name;
	top.wall_offset_ns = clock_ns(CLOCK_REALTIME) - clock_ns(CLOCK_BOOTTIME);
	snprintf(top.filter, sizeof(top.filter), "%s", settings->filter ?: "");
	if (show(&top, &source, settings->count, error))
		return error_code(error);
	if (source.name && live_feed(source.reading.live)->final)
		message("'%s' has stopped", source.name);
	return top_source_finish(&source, error);
}

const struct command command_top = {
	.name = "top",
	.usage = "[NAME] [OPTIONS]",
	.summary = "Watch who runs, who waits and for what",
	.details =
		"It follows the running trace NAME, or else the daemon's flight recorder, or else\n"
		"records by itself. On the screen, ? lists the keys.\n",
	.groups = { { .table = options } },
	.settings_size = sizeof(struct settings),
	.max_operands = 1,
	.run = run,
};
