// SPDX-License-Identifier: MIT
#include <signal.h>
#include <sys/ioctl.h>
#include <sys/param.h>

#include "common/terminal.h"
#include "consumer/analysis/make.h"
#include "consumer/present/export/file.h"
#include "consumer/present/page/page.h"
#include "consumer/present/report/output.h"
#include "consumer/present/text/time_style.h"
#include "daemon/base/command.h"
#include "daemon/base/message.h"
#include "daemon/cli/read/reading.h"

#define FINDINGS 5
#define MATCHES 20 /* with --around */
#define OVERVIEW_ROWS 5
#define VIEW_ROWS 20
#define WIDTH_MAX 100

enum format {
	FORMAT_TEXT,
	FORMAT_JSON,
	FORMAT_HTML
};

static const char *const format_names[] = { "text", "json", "html", NULL };

/* Of print's styles, those that need no event. */
static const char *const time_names[] = { "boot", "start", "local", "utc", NULL };

/* As enum view_id, and then two more. */
#define QUOTED(name) #name,
static const char *const view_names[] = { REPORT_VIEWS(QUOTED) "findings", "all", NULL };
#define FINDINGS_BIT (1U << VIEWS)

struct report_settings {
	struct reading_options reading;
	struct option_strings views;
	char *around;
	char *baseline;
	u64 threshold_ns;
	char *frames;
	u64 frame_ns;
	char *top;
	char *time;
	char *format;
	char *output;
	bool force;
};

#define FIELD(name) offsetof(struct report_settings, name)

static const struct option_spec report_options[] = {
	{ "view", 0, "NAME,...", &option_list, FIELD(views), "only these views, in full",
	  view_names },
	{ "around", 0, "EXPR", &option_string, FIELD(around),
	  "explain each matching event, span or mark" },
	{ "baseline", 0, "TRACE", &option_string, FIELD(baseline),
	  "rank what changed per second since that trace" },
	{ "threshold", 0, "TIME", &option_time, FIELD(threshold_ns),
	  "the shortest stall to report (default: 10ms)" },
	{ "frames", 0, "GLOB", &option_string, FIELD(frames),
	  "the spans or marks that are frames (default: frame)" },
	{ "frame-time", 0, "TIME", &option_time, FIELD(frame_ns),
	  "a longer frame is late (default: by their usual pace)" },
	{ "top", 0, "N", &option_string, FIELD(top), "so many findings and rows, or all" },
	{ "time", 0, "STYLE", &option_string, FIELD(time),
	  "boot, start, local or utc (default: local for the daemon's traces)", time_names },
	{ "format", 0, "FORMAT", &option_string, FIELD(format),
	  "text, json or html (default: as FILE ends, or text)", format_names },
	{ "output", 'o', "FILE", &option_string, FIELD(output), "write it there" },
	{ "force", 0, NULL, &option_flag, FIELD(force), "replace that file" },
	{ 0 }
};

/* What the settings come to. */
struct plan {
	int format;
	unsigned int views; /* with FINDINGS_BIT */
	size_t findings;
	size_t rows;
	struct expr *around;
	struct time_style time;
	struct report_clock clock;
};

static void cleanup_plan(struct plan *plan)
{
	expr_free(plan->around);
}

static int choose_views(const struct option_strings *lists, unsigned int *views,
			struct error *error)
{
	for (size_t i = 0; i < lists->count; i++) {
		CLEANUP(free) char *copy = strdup(lists->items[i]);
		int index;

		if (!copy)
			return error_no_memory(error);
		for (char *rest, *name = strtok_r(copy, ", \t\r\n", &rest); name;
		     name = strtok_r(NULL, ", \t\r\n", &rest)) {
			/* A table, such as wakeup.worst, stands for its view. */
			if (value_parse_choice(strsep(&name, "."), view_names, &index, error))
				return error_prefix(error, "--view");
			*views |= index > VIEWS ? ALL_VIEWS | FINDINGS_BIT : 1U << index;
		}
	}
	return lists->count && !*views ? error_usage(error, "--view: the list is empty") : 0;
}

static int choose_format(const struct report_settings *settings, int *format, struct error *error)
{
	const char *suffix = strrchr(settings->output ?: "", '.');

	if (settings->format && value_parse_choice(settings->format, format_names, format, error))
		return error_prefix(error, "--format");
	if (!settings->format &&
	    (!suffix || value_parse_choice(suffix + 1, format_names, format, NULL)))
		*format = FORMAT_TEXT;
	return 0;
}

static int choose_top(const struct report_settings *settings, struct plan *plan,
		      struct error *error)
{
	static const char *const all[] = { "all", NULL };
	u64 top = UINT64_MAX;

	plan->findings = settings->around ? MATCHES : FINDINGS;
	if (plan->format != FORMAT_TEXT)
		plan->rows = SIZE_MAX;
	else if (settings->views.count || settings->baseline)
		plan->rows = VIEW_ROWS;
	else
		plan->rows = OVERVIEW_ROWS;
	if (!settings->top)
		return 0;
	if (value_parse_choice(settings->top, all, &(int){ 0 }, NULL) &&
	    (value_parse_number(settings->top, &top, NULL) || !top))
		return error_usage(error, "--top: '%s' is neither a number above 0 nor 'all'",
				   settings->top);
	plan->findings = plan->rows = top < SIZE_MAX ? top : SIZE_MAX;
	return 0;
}

static int choose_time(const char *name, struct time_style *style, struct error *error)
{
	int kind;

	if (value_parse_choice(name, time_names, &kind, error))
		return error_prefix(error, "--time");
	value_parse_choice(time_names[kind], time_style_names, &kind, NULL);
	style->kind = kind;
	return 0;
}

/* Who reads the daemon's traces knows when the trouble was, but not how long after the boot. */
static int set_clock(const struct report_settings *settings, struct reading *reading,
		     struct plan *plan, struct error *error)
{
	const struct rubato_trace *trace = reading->trace;
	struct time_style *style = &plan->time;

	if (!settings->time && trace->recording_count > trace->log_count &&
	    *schema_description(trace->recordings[0]->schema)->name)
		style->kind = SHOW_LOCAL;
	style->start = reading->start;
	plan->clock = (struct report_clock){ time_style_names[style->kind], time_style_moment,
					     style };
	if (!time_style_is_wall(style->kind))
		return 0;
	return reading_wall_clock(reading, &style->wall, error);
}

static int make_plan(const struct report_settings *settings, struct plan *plan, struct error *error)
{
	int ret = choose_views(&settings->views, &plan->views, error);

	if (!ret)
		ret = choose_format(settings, &plan->format, error);
	if (!ret)
		ret = choose_top(settings, plan, error);
	if (!ret && settings->time)
		ret = choose_time(settings->time, &plan->time, error);
	if (ret)
		return ret;
	if (plan->format == FORMAT_HTML) {
		plan->findings = MIN(plan->findings, PAGE_FINDINGS_MAX);
		plan->rows = PAGE_ROWS_MAX;
	}
	if (settings->around && settings->baseline) {
		error_usage(error, "--around and --baseline both choose the findings");
		return error_remedy(error, "give one of them");
	}
	if (settings->around || settings->baseline)
		plan->views |= FINDINGS_BIT;
	plan->views = plan->views ?: ALL_VIEWS | FINDINGS_BIT;
	if (!(plan->views & FINDINGS_BIT))
		plan->findings = 0;
	return 0;
}

/* Returns whether some mark has this text, and then the expression for those that do. */
static bool names_mark(const struct rubato_trace *trace, const char *text, struct expr **around)
{
	CLEANUP(rubato_selection_free) struct rubato_selection *selection = rubato_selection_new();
	CLEANUP(rubato_reader_free) struct rubato_reader *reader = NULL;
	char quote = strchr(text, '"') ? '\'' : '"';
	CLEANUP(free) char *test = NULL;
	const struct rubato_item *item;

	if (!selection ||
	    asprintf(&test, "rubato:mark && text == %c%s%c", quote, text, quote) < 0) {
		test = NULL;
		return false;
	}
	if (expr_parse(test, &selection->where, NULL) ||
	    rubato_reader_new(trace, selection, &reader))
		return false;
	while (rubato_reader_next(reader, &item) > 0) {
		if (item->kind == RUBATO_ITEM_EVENT) {
			*around = TAKE(selection->where);
			return true;
		}
	}
	return false;
}

static int parse_around(const char *text, const struct rubato_trace *trace, struct expr **around,
			struct error *error)
{
	CLEANUP(expr_free) struct expr *expr = NULL;
	struct error fault = { 0 };

	if (!expr_parse(text, &expr, &fault) && !condition_check(expr, trace, 0, &fault)) {
		*around = TAKE(expr);
		return 0;
	}
	if (names_mark(trace, text, around))
		return 0;
	*error = fault;
	return error_prefix(error, "--around is no mark's text, and as an expression");
}

struct progress {
	struct reading *reading;
	const char *work;
	bool shown;
};

static void clear_progress(struct progress *progress)
{
	if (progress->shown)
		fputs("\r\033[K", stderr);
	progress->shown = false;
}

static void show_progress(void *context, u64 done, u64 all)
{
	struct progress *progress = context;

	fprintf(stderr, "\rrubato: %s %s events: %llu%%", progress->work, value_count(all).text,
		100 * done / (all ?: 1));
	progress->shown = true;
}

static void warn(void *context, const char *damage)
{
	struct progress *progress = context;

	clear_progress(progress);
	reading_warn(progress->reading, damage);
}

static int make_report(struct reading *reading, struct report_request request,
		       struct report **report, struct error *error)
{
	struct progress progress = { reading, "reading" };
	int ret;

	request.trace = reading->trace;
	request.selection = reading->selection;
	if (!request.path_count && reading->trace->source_count == 1) {
		request.paths = (const char *const *)&reading->trace->sources[0]->name;
		request.path_count = 1;
	}
	request.on_damage = warn;
	request.on_progress = isatty(STDERR_FILENO) ? show_progress : NULL;
	request.context = &progress;
	ret = report_make(&request, report);
	clear_progress(&progress);
	return ret ? error_errno(error, ret, "cannot make the report") : 0;
}

/* A moment belongs to one trace, so --since and --until do not apply to the baseline. */
static int report_baseline(const struct report_settings *settings, struct report **report,
			   bool *damaged, struct error *error)
{
	CLEANUP(reading_close) struct reading reading = { 0 };
	struct report_request request = { .paths = (const char *const *)&settings->baseline,
					  .path_count = 1,
					  .views = ALL_VIEWS,
					  .rows = 1,
					  .uncut_views = COMPARED_VIEWS };
	struct reading_options options = settings->reading;
	int ret;

	options.since = options.until = NULL;
	if (reading_open(&reading, &options, 1, (char *[]){ settings->baseline }, error))
		return error_prefix(error, "--baseline");
	ret = make_report(&reading, request, report, error);
	*damaged |= reading.damaged;
	return ret;
}

static int analyse(const struct report_settings *settings, const struct plan *plan,
		   struct reading *reading, struct report_request request, struct report **report,
		   struct error *error)
{
	CLEANUP(report_free) struct report *old = NULL;
	int ret;

	if (!settings->baseline)
		return make_report(reading, request, report, error);
	request.views = ALL_VIEWS;
	request.uncut_views = COMPARED_VIEWS;
	request.findings = 0;
	ret = report_baseline(settings, &old, &reading->damaged, error);
	if (!ret)
		ret = make_report(reading, request, report, error);
	if (ret)
		return ret;
	ret = report_compare(*report, old, plan->findings, plan->views);
	if (ret == -ENODATA)
		return error_set(error, ret, "cannot compare rates: %s covers no time",
				 old->recorded_ns ? "the selection" : "the baseline");
	return ret ? error_no_memory(error) : 0;
}

/* Of a terminal; and 0 for a file or a pipe, in which a finding is one line. */
static size_t width_of(int fd)
{
	struct winsize size;

	return ioctl(fd, TIOCGWINSZ, &size) ? 0 : MIN(size.ws_col ?: WIDTH_MAX, WIDTH_MAX);
}

static int write_page(const struct report *report, struct reading *reading, struct outbuf *output,
		      struct error *error)
{
	struct progress progress = { reading, "drawing" };
	const struct report_request request = {
		.trace = reading->trace,
		.selection = reading->selection,
		.on_progress = isatty(STDERR_FILENO) ? show_progress : NULL,
		.context = &progress,
	};
	int ret = page_write(report, &request, output, error);

	clear_progress(&progress);
	return ret;
}

static int write_report(const struct report_settings *settings, const struct plan *plan,
			struct reading *reading, const struct report *report,
			struct export_file *file, struct error *error)
{
	const struct report_style style = { plan->rows,
					    !settings->views.count && !settings->baseline,
					    width_of(file->output.fd) };

	/* A reader that has left, as `head` does, is no failure, even under pipefail. */
	signal(SIGPIPE, SIG_IGN);
	if (plan->format == FORMAT_JSON)
		report_write_json(report, plan->rows, &file->output);
	else if (plan->format == FORMAT_TEXT)
		report_write_text(report, &style, &file->output);
	else if (write_page(report, reading, &file->output, error))
		return error_code(error);
	return outbuf_flush(&file->output) == -EPIPE ? 0 : export_file_finish(file, error);
}

static int run_report(void *data, int argc, char **argv, struct error *error)
{
	const struct report_settings *settings = data;
	const struct export_job place = { .path = settings->output ?: "-",
					  .owner = folder_sudo_owner(),
					  .force = settings->force };
	CLEANUP(plan) struct plan plan = { 0 };
	CLEANUP(reading_close) struct reading reading = { .pairs = true };
	CLEANUP(export_file) struct export_file file = { 0 };
	CLEANUP(report_free) struct report *report = NULL;
	int ret = make_plan(settings, &plan, error);
	struct report_request request = { .paths = (const char *const *)argv,
					  .path_count = argc,
					  .views = plan.views & ALL_VIEWS,
					  .rows = plan.rows == SIZE_MAX ? 0 : plan.rows,
					  .findings = plan.findings,
					  .threshold_ns = settings->threshold_ns,
					  .frames = settings->frames,
					  .frame_ns = settings->frame_ns };

	if (!ret && plan.format == FORMAT_HTML)
		message_keep_out_of(place.path);
	if (!ret)
		ret = reading_open(&reading, &settings->reading, argc, argv, error);
	if (!ret && settings->around)
		ret = parse_around(settings->around, reading.trace, &plan.around, error);
	if (!ret)
		ret = set_clock(settings, &reading, &plan, error);
	request.around = plan.around;
	request.clock = plan.time.kind == SHOW_BOOT ? NULL : &plan.clock;
	if (!ret)
		ret = export_file_open(&file, &place, NULL, error);
	if (!ret && plan.format == FORMAT_HTML && terminal_changes_output(file.output.fd)) {
		error_usage(error, "a page is for a browser, not for a terminal");
		return error_remedy(error, "name a file, as in -o report.html");
	}
	if (!ret)
		ret = analyse(settings, &plan, &reading, request, &report, error);
	if (!ret)
		ret = write_report(settings, &plan, &reading, report, &file, error);
	if (ret)
		return ret;
	return reading.damaged;
}

const struct command command_report = {
	.name = "report",
	.usage = "[TRACE...] [OPTIONS]",
	.summary = "Explain the worst stalls, and where the time went",
	.details =
		"The views are cpu, wakeup, offcpu, processes, syscalls, files, irq, block, locks,\n"
		"memory, net, frequency, idle, power, energy, frames, profile, counters, marks and\n"
		"findings.\n"
		"Selecting tasks chooses the victims, and hides no culprit.\n\n"
		"  rubato report\n"
		"  rubato report -o report.html\n"
		"  rubato report flight --since -30s\n"
		"  rubato report build.trace --comm postgres --view findings,offcpu\n"
		"  rubato report --around 'span:syscall && duration > 50ms'\n"
		"  rubato report slow.trace --baseline fast.trace\n",
	.groups = { { NULL, report_options },
		    { "Selection", reading_option_table, FIELD(reading) } },
	.settings_size = sizeof(struct report_settings),
	.max_operands = -1,
	.run = run_report,
};
