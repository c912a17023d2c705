// SPDX-License-Identifier: MIT
#include "daemon/cli/read/own.h"

#include "consumer/base/host.h"
#include "consumer/model/live/inbox.h"
#include "daemon/base/message.h"
#include "daemon/cli/read/follow.h"
#include "daemon/cli/record/recording.h"

struct own {
	struct recording_run recording;
	struct trace
		*_Atomic started; /* its trace, for the threads that began before that was set */
	struct inbox *inbox;
	pthread_t watcher;
	bool watching;
	int result; /* the watcher's, and */
	struct error error;
};

static void hurry(void *context)
{
	struct trace *trace = ((struct own *)context)->started;

	if (trace)
		trace_hurry(trace);
}

static void *watch(void *context)
{
	struct own *own = context;

	pthread_setname_np(pthread_self(), "rubato-watcher");
	own->result = recording_see_through(&own->recording, &own->error);
	/* The reader is stuck, most likely in writing, and the user has asked twice. */
	if (own->result == -EINTR)
		_exit(128 + SIGINT);
	return NULL;
}

static int start(struct own *own, const struct own_request *request, struct error *error)
{
	struct trace_options options = *request->record;
	struct trace_setup setup;
	int ret = recording_prepare(&own->recording, request->command, request->command_output,
				    error);

	if (ret)
		return ret;
	own->inbox = inbox_new(hurry, own);
	if (!own->inbox)
		return error_errno(error, -errno, "cannot set up the recording");
	if (!options.flush_ns)
		options.flush_ns = NS_PER_SECOND;
	setup = recording_setup(&own->recording, &options);
	setup.sink = inbox_sink(own->inbox);
	setup.output = setup.sink->path;
	if (request->notice)
		setup.listener.notice = request->notice;
	ret = trace_start(&setup, &own->recording.trace, error);
	own->started = own->recording.trace;
	return ret;
}

/* The trace is opened by one round, and nothing of that is given until the next. */
static int open_reading(struct own *own, const struct reading_options *select,
			struct reading *reading, struct error *error)
{
	struct feed *feed = inbox_feed(own->inbox);

	hurry(own);
	if (feed->wait(feed, NULL, &reading->trace, error))
		return error_code(error);
	feed->reach = 0;
	reading->grows = true;
	if (reading_open(reading, select, 0, NULL, error))
		return error_code(error);
	return follow_feed(reading, feed, error);
}

int own_open(const struct own_request *request, struct reading *reading, struct own **made,
	     struct error *error)
{
	struct own *own = calloc(1, sizeof(*own));
	int ret;

	if (!own)
		return error_no_memory(error);
	*made = own;
	ret = start(own, request, error);
	if (ret)
		return ret;
	return open_reading(own, request->select, reading, error);
}

int own_begin(struct own *own, struct error *error)
{
	int ret = host_start_thread(&own->watcher, watch, own, error);

	own->watching = !ret;
	return ret;
}

int own_descriptor(const struct own *own)
{
	return inbox_descriptor(own->inbox);
}

static void end(struct own *own)
{
	struct feed *feed = own->inbox ? inbox_feed(own->inbox) : NULL;

	if (feed)
		feed->free(feed);
	if (own->recording.trace)
		trace_stop(own->recording.trace, CLOCK_NEVER, NULL);
	if (own->watching)
		pthread_join(own->watcher, NULL);
	else
		child_cancel(&own->recording.child);
	own->watching = false;
	own->recording.child.pid = 0;
	trace_free(TAKE(own->recording.trace), false);
}

int own_finish(struct own *own, struct error *error)
{
	end(own);
	sigprocmask(SIG_UNBLOCK, &own->recording.signals, NULL);
	if (!own->result)
		return recording_exit_status(&own->recording);
	*error = own->error;
	return own->result;
}

void own_free(struct own *own)
{
	if (!own)
		return;
	end(own);
	inbox_free(own->inbox);
	free(own);
}
