// SPDX-License-Identifier: MIT
#include <signal.h>
#include <sys/param.h>

#include "consumer/base/clock.h"
#include "consumer/present/page/page.h"
#include "consumer/present/page/http.h"
#include "daemon/base/command.h"
#include "daemon/base/message.h"
#include "daemon/cli/read/reading.h"
#include "daemon/cli/read/running.h"

#define FINDINGS 5
#define REST_FACTOR 3 /* so that following takes at most a quarter of the time */

struct view_settings {
	struct reading_options reading;
	u64 port;
	u64 threshold_ns;
	u64 top;
};

#define FIELD(name) offsetof(struct view_settings, name)

static const struct option_spec view_options[] = {
	{ "port", 0, "N", &option_number, FIELD(port),
	  "listen on this port (default: a free one)" },
	{ "threshold", 0, "TIME", &option_time, FIELD(threshold_ns),
	  "the shortest stall to report (default: 10ms)" },
	{ "top", 0, "N", &option_number, FIELD(top), "so many findings (default: 5)" },
	{ 0 }
};

#if HAVE_MICROHTTPD
struct opening {
	struct opened opened;
	struct reading reading;
};

struct operands {
	int count;
	char **items;
};

static void close_opening(struct opened *opened)
{
	struct opening *opening = (struct opening *)opened;

	cleanup_reading_close(&opening->reading);
	free(opening);
}

static void warn(void *reading, const char *damage)
{
	reading_warn(reading, damage);
}

static bool any_runs(struct operands operands)
{
	for (int i = 0; i < operands.count; i++)
		if (running_is_named(operands.items[i]))
			return true;
	return false;
}

/* NULL on failure. */
static struct opened *open_trace(const struct view_settings *settings, struct operands operands,
				 bool is_again, struct error *error)
{
	struct opening *opening = calloc(1, sizeof(*opening));
	struct report_request *request;
	struct reading *reading;

	if (!opening) {
		error_no_memory(error);
		return NULL;
	}
	reading = &opening->reading;
	reading->pairs = true;
	reading->is_again = is_again;
	opening->opened.grows = any_runs(operands);
	opening->opened.close = close_opening;
	if (reading_open(reading, &settings->reading, operands.count, operands.items, error)) {
		close_opening(&opening->opened);
		return NULL;
	}
	request = &opening->opened.request;
	*request = (struct report_request){
		.trace = reading->trace,
		.selection = reading->selection,
		.paths = (const char *const *)operands.items,
		.path_count = operands.count,
		.views = ALL_VIEWS,
		.rows = VIEWER_ROWS_MAX,
		.findings = settings->top ? MIN(settings->top, PAGE_FINDINGS_MAX) : FINDINGS,
		.threshold_ns = settings->threshold_ns,
		.on_damage = is_again ? NULL : warn,
		.context = reading,
	};
	if (!operands.count && reading->trace->source_count == 1) {
		request->paths = (const char *const *)&reading->trace->sources[0]->name;
		request->path_count = 1;
	}
	return &opening->opened;
}

/* Reads the trace anew while a page is open, until it stops. What was read last stays on show. */
static void follow(const struct view_settings *settings, struct operands operands,
		   struct viewer *viewer, u64 took)
{
	struct error error = { 0 };

	for (;;) {
		struct opened *opened;
		u64 start;

		sleep(1 + REST_FACTOR * took / NS_PER_SECOND);
		viewer_await_page(viewer);
		/* The daemon hangs up on an idle client, whose next call fails and then reconnects. */
		any_runs(operands);
		if (!any_runs(operands))
			break;
		start = clock_ns(CLOCK_MONOTONIC);
		opened = open_trace(settings, operands, true, &error);
		if (!opened || viewer_move(viewer, opened, &error))
			break;
		took = clock_ns(CLOCK_MONOTONIC) - start;
	}
	message("no longer following: %s", error.code ? error.cause : "the trace has stopped");
	viewer_stop_following(viewer);
}

/* A pass over a trace cannot be cut short, and nothing needs saving: the files have no names. */
static void leave(int number)
{
	_exit(EXIT_SUCCESS);
}

static int serve(const struct view_settings *settings, struct operands operands,
		 struct error *error)
{
	struct opened *opened = open_trace(settings, operands, false, error);
	CLEANUP(viewer_free) struct viewer *viewer = NULL;
	CLEANUP(http_stop) struct http *server = NULL;
	u64 start = clock_ns(CLOCK_MONOTONIC);

	if (!opened)
		return error_code(error);
	viewer = viewer_new(opened);
	if (!viewer)
		return error_no_memory(error);
	signal(SIGINT, leave);
	signal(SIGTERM, leave);
	signal(SIGPIPE, SIG_IGN);
	if (http_start(viewer, settings->port, &server, error))
		return error_code(error);
	if (puts(http_address(server)) < 0 || fflush(stdout))
		return error_errno(error, -errno, "cannot write to standard output");
	message("open that address in a browser; it is as secret as the trace. Ctrl-C ends this");
	if (viewer_read(viewer, error))
		return error_code(error);
	if (opened->grows)
		follow(settings, operands, viewer, clock_ns(CLOCK_MONOTONIC) - start);
	for (;;)
		pause();
}
#endif

static int run_view(void *data, int argc, char **argv, struct error *error)
{
	const struct view_settings *settings = data;

	if (settings->port > UINT16_MAX)
		return error_usage(error, "--port: %llu is above 65535", settings->port);
#if HAVE_MICROHTTPD
	return serve(settings, (struct operands){ argc, argv }, error);
#else
	error_set(error, -ENOTSUP, "this build of Rubato has no libmicrohttpd");
	return error_remedy(error, "install libmicrohttpd-dev and build Rubato again, or make a "
				   "file with 'rubato report -o report.html'");
#endif
}

const struct command command_view = {
	.name = "view",
	.usage = "[TRACE...|NAME] [OPTIONS]",
	.summary = "Serve a trace's timeline to a browser, exact at any zoom",
	.details = "It listens on the loopback only, and prints an address with a secret in it.\n"
		   "The page follows a trace that the daemon runs.\n\n"
		   "  rubato view\n"
		   "  rubato view build.trace --port 8080\n"
		   "  rubato view flight --since -30s\n",
	.groups = { { NULL, view_options }, { "Selection", reading_option_table, FIELD(reading) } },
	.settings_size = sizeof(struct view_settings),
	.max_operands = -1,
	.run = run_view,
};
