// SPDX-License-Identifier: MIT
#include "daemon/cli/read/follow.h"

#include "consumer/base/clock.h"
#include "consumer/format/flat/source.h"
#include "daemon/base/message.h"
#include "daemon/control/spec.h"
#include "daemon/control/window.h"

/* A word that names both a running trace and a file is the trace. It gives no feed for a file. */
static int try_daemon(const char *name, u64 since_ns, struct feed **feed,
		      struct rubato_trace **trace, struct error *error)
{
	int ret;

	if (spec_check_name(name, NULL))
		return 0;
	ret = window_open(name, since_ns, 0, feed, trace, error);
	if (ret && access(name, F_OK))
		return ret;
	*error = (struct error){ 0 };
	return 0;
}

static int refuse_pipes(int argc, char **argv, struct error *error)
{
	for (int i = 0; i < argc; i++) {
		if (flat_is_piped(argv[i])) {
			error_usage(error,
				    "a pipe is read to its end first, and cannot be followed");
			return error_remedy(error, "leave out --follow, or follow a file");
		}
	}
	return 0;
}

static void cleanup_feed(struct feed **feed)
{
	if (*feed)
		(*feed)->free(*feed);
}

int follow_feed(struct reading *reading, struct feed *feed, struct error *error)
{
	reading->live = live_new(feed, reading_read(reading));
	if (!reading->live) {
		feed->free(feed);
		return error_no_memory(error);
	}
	return follow_wait(reading, error) < 0 ? error_code(error) : 0;
}

int follow_open(struct reading *reading, const struct reading_options *options, int argc,
		char **argv, struct error *error)
{
	u64 since_ns = options->since ? 0 : clock_ns(CLOCK_BOOTTIME);
	CLEANUP(feed) struct feed *feed = NULL;
	bool from_daemon;

	if (refuse_pipes(argc, argv, error))
		return error_code(error);
	if (argc == 1 && try_daemon(argv[0], since_ns, &feed, &reading->trace, error))
		return error_code(error);
	from_daemon = feed;
	if (!from_daemon)
		feed = feed_of_files((const char *const *)argv, argc);
	if (!feed)
		return error_no_memory(error);
	reading->grows = true;
	if (reading_open(reading, options, argc, argv, error))
		return error_code(error);
	if (from_daemon && !options->since)
		reading->selection->since = since_ns;
	if (from_daemon && isatty(STDERR_FILENO))
		message("following '%s'; Ctrl-C ends it, and leaves the trace running", argv[0]);
	return follow_feed(reading, TAKE(feed), error);
}
