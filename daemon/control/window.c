// SPDX-License-Identifier: MIT
#include "daemon/control/window.h"

#include <sys/param.h>

#include "consumer/base/clock.h"
#include "consumer/read/trace/shelves.h"
#include "daemon/control/client.h"
#include "daemon/control/shelve.h"

#define HEADER_SIZE sizeof(struct rubato_packet_header)
#define RINGS_MAX (STREAM_CHANNELS * SCHEMA_CPUS_MAX)
#define RETRY_NS (NS_PER_SECOND / 20)
#define RESTART_NS (30 * NS_PER_SECOND)

struct window {
	struct feed feed;
	const char *name;
	struct varlink link;
	u64 rings;
	u64 round_ns;
	struct shelves *shelves;
	bool started;
};

static void disconnect(struct window *window)
{
	varlink_close(&window->link);
	shelves_release(TAKE(window->shelves));
}

static void window_free(struct feed *feed)
{
	disconnect((struct window *)feed);
	free(feed);
}

static int receive_records(struct window *window, const struct rubato_packet_header *header)
{
	void *records;
	int ret = shelves_put_packet(window->shelves, header, &records);

	if (ret)
		return ret;
	return varlink_read(&window->link, records, rubato_packet_size(header) - HEADER_SIZE);
}

/* A closing packet ends each ring's part of a round. It is partial while the trace runs. */
static int receive_ring(struct window *window, u64 *reach)
{
	struct rubato_packet_header header;
	int ret;

	for (;;) {
		ret = varlink_read(&window->link, &header, HEADER_SIZE);
		if (ret)
			return ret;
		if (header.flags & RUBATO_PACKET_CLOSING)
			break;
		ret = receive_records(window, &header);
		if (ret)
			return ret;
	}
	window->feed.final = !(header.flags & RUBATO_PACKET_PARTIAL);
	if (window->feed.final)
		return receive_records(window, &header);
	if (channel_has_events(header.channel))
		*reach = MIN(*reach, header.end.boot_ns);
	return shelves_begin_ring(window->shelves, &header);
}

static int receive_round(struct window *window, struct error *error)
{
	u64 reach = FEED_NO_REACH;

	for (u64 ring = 0; ring < window->rings; ring++) {
		int ret = receive_ring(window, &reach);

		if (ret)
			return error_errno(error, ret, "cannot follow '%s'", window->name);
	}
	window->feed.reach = reach;
	return 0;
}

static int take_files(struct window *window, json_object *files)
{
	window->shelves = shelves_new(window->name);
	return window->shelves ? shelve_files(files, window->shelves) : -ENOMEM;
}

static int call_follow(struct window *window, u64 since_ns, struct client_reply *reply,
		       struct error *error)
{
	json_object *parameters = varlink_put_string(NULL, "name", window->name);

	varlink_put_number(parameters, "since_ns", since_ns);
	if (window->round_ns)
		varlink_put_number(parameters, "round_ns", window->round_ns);
	return client_upgrade("Follow", parameters, reply, &window->link, error);
}

static int subscribe(struct window *window, u64 since_ns, struct rubato_trace **trace,
		     struct error *error)
{
	CLIENT_REPLY(reply);
	int ret;

	disconnect(window);
	ret = call_follow(window, since_ns, &reply, error);
	/* An older daemon keeps its own pace. */
	if (ret && !strcmp(varlink_string(reply.parameters, "parameter") ?: "", "round_ns")) {
		window->round_ns = 0;
		*error = (struct error){ 0 };
		cleanup_client_reply(&reply);
		reply.descriptor = -1;
		ret = call_follow(window, since_ns, &reply, error);
	}
	if (ret)
		return ret;
	window->rings = varlink_number(reply.parameters, "rings");
	if (!window->rings || window->rings > RINGS_MAX)
		return error_set(error, -EPROTO, "rubatod's answer names %llu rings",
				 window->rings);
	if (take_files(window, varlink_get(reply.parameters, "files", json_type_object)))
		return error_no_memory(error);
	ret = receive_round(window, error);
	if (ret)
		return ret;
	return shelves_open(window->shelves, trace, error);
}

static int reconnect(struct window *window, struct rubato_trace **trace, struct error *error)
{
	u64 limit = clock_ns(CLOCK_MONOTONIC) + RESTART_NS;
	struct timespec rest = clock_timespec(RETRY_NS);

	for (;;) {
		int ret;

		*error = (struct error){ 0 };
		ret = subscribe(window, window->feed.reach, trace, error);
		if (ret == -ESRCH)
			return error_set(error, ret, "'%s' ended before all of it was shown",
					 window->name);
		if ((ret != -ENOTCONN && ret != -ECONNRESET) || clock_ns(CLOCK_MONOTONIC) > limit)
			return ret;
		nanosleep(&rest, NULL);
	}
}

static int window_wait(struct feed *feed, struct rubato_trace *trace,
		       struct rubato_trace **reopened, struct error *error)
{
	struct window *window = (struct window *)feed;
	int ret;

	if (!window->started) {
		window->started = true;
		return 0;
	}
	shelves_drop_before(window->shelves, feed_horizon(feed));
	ret = receive_round(window, error);
	if (ret == -ECONNRESET)
		return reconnect(window, reopened, error);
	if (ret)
		return ret;
	return trace_rescan(trace) ? error_no_memory(error) : 0;
}

int window_open(const char *name, u64 since_ns, u64 round_ns, struct feed **feed,
		struct rubato_trace **trace, struct error *error)
{
	struct window *window = malloc(sizeof(*window));
	int ret;

	if (!window)
		return error_no_memory(error);
	*window = (struct window){
		.feed = { .wait = window_wait, .free = window_free },
		.name = name,
		.round_ns = round_ns,
		.link.socket = -1,
	};
	ret = subscribe(window, since_ns, trace, error);
	if (ret) {
		window_free(&window->feed);
		return ret;
	}
	/* For --since and --until, which may count from the end. */
	if (!window->feed.final)
		(*trace)->end = MAX((*trace)->end, window->feed.reach);
	*feed = &window->feed;
	return 0;
}

int window_descriptor(const struct feed *feed)
{
	return ((const struct window *)feed)->link.socket;
}
