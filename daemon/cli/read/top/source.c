// SPDX-License-Identifier: MIT
#include "daemon/cli/read/top/source.h"

#include <time.h>

#include "consumer/read/trace/shelves.h"
#include "consumer/store/sink/output.h"
#include "daemon/cli/read/follow.h"
#include "daemon/control/client.h"
#include "daemon/control/window.h"

/* What stays in memory, for findings and snapshots. */
#define HISTORY_NS (10 * NS_PER_SECOND)
#define HISTORY_SIZE (16 << 20)
#define REST_FACTOR 20 /* times as long as the last look for findings took */

static const struct reading_options everything;

/* Following */

static bool sees_everything(json_object *trace)
{
	static const char *const narrowing[] = { "where", "cpu", "pid", "comm", "cgroup" };
	json_object *options = varlink_get(trace, "options", json_type_object);

	for (size_t i = 0; i < ARRAY_SIZE(narrowing); i++)
		if (varlink_get(options, narrowing[i], json_type_array))
			return false;
	return !strcmp(varlink_string(trace, "state") ?: "", "running");
}

static bool overwrites(json_object *trace)
{
	return !strcmp(varlink_string(trace, "mode") ?: "", "overwrite");
}

static bool has_switches(const struct rubato_trace *trace)
{
	for (u32 i = 0; i < trace->type_count; i++)
		if (!strcmp(trace->types[i]->class->name, "sched:sched_switch"))
			return true;
	return false;
}

static int follow(struct top_source *source, json_object *trace, struct error *error)
{
	u64 now = clock_ns(CLOCK_BOOTTIME), since = now - MIN(now, HISTORY_NS);
	struct reading *reading = &source->reading;
	struct feed *feed;

	source->name = strdup(varlink_string(trace, "name") ?: "");
	if (!source->name)
		return error_no_memory(error);
	if (window_open(source->name, since, source->round_ns, &feed, &reading->trace, error))
		return error_code(error);
	reading->grows = true;
	if (!has_switches(reading->trace)) {
		error_set(error, -ENOTSUP, "'%s' lacks the scheduler's events", source->name);
		error_describe_remedy(error, "start it with -e default, or use 'rubato top --own'");
	}
	if (error->code || reading_open(reading, &everything, 0, NULL, error)) {
		feed->free(feed);
		return error_code(error);
	}
	source->is_flight_recorder = overwrites(trace);
	source->watch.start = feed->reach - MIN(feed->reach, source->interval_ns);
	source->has_stalls = true;
	return follow_feed(reading, feed, error);
}

static void let_go(struct top_source *source)
{
	cleanup_reading_close(&source->reading);
	source->reading = (struct reading){ 0 };
	free(TAKE(source->name));
}

static int follow_named(struct top_source *source, const char *name, struct error *error)
{
	json_object *traces;
	CLIENT_REPLY(reply);

	if (client_call("Status", varlink_put_string(NULL, "name", name), &reply, error))
		return error_code(error);
	traces = varlink_get(reply.parameters, "traces", json_type_array);
	return follow(source, traces ? json_object_array_get_idx(traces, 0) : NULL, error);
}

/* Returns whether it has found one that shows the whole machine. */
static bool follow_flight_recorder(struct top_source *source)
{
	json_object *traces;
	CLIENT_REPLY(reply);

	if (client_call("Status", NULL, &reply, &(struct error){ 0 }))
		return false;
	traces = varlink_get(reply.parameters, "traces", json_type_array);
	for (size_t i = 0; traces && i < json_object_array_length(traces); i++) {
		json_object *trace = json_object_array_get_idx(traces, i);

		if (!overwrites(trace) || !sees_everything(trace))
			continue;
		if (!follow(source, trace, &(struct error){ 0 }))
			return true;
		let_go(source);
	}
	return false;
}

/* Recording */

static int record(struct top_source *source, const struct source_request *request,
		  struct error *error)
{
	static char needed[] = "stalls";
	size_t count = request->events->count;
	CLEANUP(free) char **events = calloc(count + 1, sizeof(*events));
	const struct trace_options options = { { events, count + 1 },
					       .recorder = request->recorder,
					       .flush_ns = source->round_ns };
	const struct own_request own = { &options, &everything, .notice = request->notice };

	if (!events)
		return error_no_memory(error);
	events[0] = needed;
	for (size_t i = 0; i < count; i++)
		events[i + 1] = request->events->items[i];
	source->watch.start = 0;
	source->has_stalls = source->is_flight_recorder = false;
	if (own_open(&own, &source->reading, &source->own, error))
		return error_code(error);
	return own_begin(source->own, error);
}

int top_source_open(struct top_source *source, const struct source_request *request,
		    struct error *error)
{
	source->interval_ns = request->interval_ns;
	source->round_ns = request->interval_ns / howmany(request->interval_ns, NS_PER_SECOND);
	source->watch.own_pid = getpid();
	source->is_unread = source->is_new = true;
	if (request->name)
		return follow_named(source, request->name, error);
	if (!request->own && follow_flight_recorder(source))
		return 0;
	return record(source, request, error);
}

int top_source_descriptor(const struct top_source *source)
{
	if (source->own)
		return own_descriptor(source->own);
	return window_descriptor(live_feed(source->reading.live));
}

/* Rounds */

static int gather_news(struct top_source *source, u64 until, struct error *error)
{
	CLEANUP(rubato_trace_close) struct rubato_trace *recent = NULL;
	u64 before = clock_ns(CLOCK_PROCESS_CPUTIME_ID);
	int ret = shelves_open(shelves_of(source->reading.trace), &recent, error);

	if (ret)
		return ret;
	ret = news_gather(&source->news, &source->watch, recent, source->judged, until);
	source->has_stalls = false;
	source->rest_until = until + REST_FACTOR * (clock_ns(CLOCK_PROCESS_CPUTIME_ID) - before);
	return ret ? error_errno(error, ret, "cannot look for findings") : 0;
}

static int cut(struct top_source *source, u64 time, struct scene **made, struct error *error)
{
	CLEANUP(scene_free) struct scene *scene = NULL;
	int ret = watch_cut(&source->watch, time, &scene);

	if (ret)
		return error_errno(error, ret, "cannot read the trace");
	source->has_stalls |= scene->has_stalls;
	if (source->has_stalls && time >= source->rest_until && gather_news(source, time, error))
		return error_code(error);
	if (!source->has_stalls)
		source->judged = time;
	*made = TAKE(scene);
	return 0;
}

static void limit_history(struct top_source *source)
{
	const struct rubato_trace *trace = source->reading.trace;
	double fitting = (double)HISTORY_SIZE / MAX(shelves_size(shelves_of(trace)), 1);
	u64 held_ns = MIN(trace->end - trace->start, HISTORY_NS + source->round_ns);

	live_feed(source->reading.live)->keep_ns = MIN(HISTORY_NS,
						       fitting * MAX(held_ns, source->round_ns));
}

int top_source_next(struct top_source *source, struct scene **scene, struct error *error)
{
	struct reading *reading = &source->reading;
	int ret = source->is_unread ? LIVE_MORE : follow_wait(reading, error);
	u64 reach;

	*scene = NULL;
	if (ret <= 0)
		return ret;
	ret = watch_read(&source->watch, reading->trace, source->is_new || ret == LIVE_REOPENED,
			 reading->reader);
	source->is_unread = source->is_new = false;
	if (ret)
		return error_errno(error, ret, "cannot read the trace");
	if (live_feed(reading->live)->final)
		return 0;
	limit_history(source);
	/* Rounds come a little early or late. */
	reach = live_reach(reading->live, reading->trace);
	if (reach + source->round_ns / 8 < source->watch.start + source->interval_ns)
		return 1;
	return cut(source, reach, scene, error) ?: 1;
}

/* Snapshots */

static int write_history(struct shelves *shelves, const char *path, struct error *error)
{
	const struct output_config config = { path, folder_sudo_owner() };
	CLEANUP(free) struct sink_file *files = shelves_files(shelves);
	CLEANUP(output_free) struct output *output = NULL;
	struct sink *sink;

	if (!files)
		return error_no_memory(error);
	if (output_new(&config, &output, error) || output_claim(output, error) ||
	    output_begin(output, SERIES_SNAPSHOT, files, &sink, error) ||
	    shelves_write(shelves, sink, error))
		return error_code(error);
	return output_finish(output, sink, error);
}

int top_source_snapshot(struct top_source *source, char path[PATH_MAX], struct error *error)
{
	time_t now = time(NULL);
	CLIENT_REPLY(reply);
	struct tm parts;

	if (!source->is_flight_recorder) {
		strftime(path, PATH_MAX, "rubato-top-%Y%m%d-%H%M%S", localtime_r(&now, &parts));
		return write_history(shelves_of(source->reading.trace), path, error);
	}
	if (client_call("Snapshot", varlink_put_string(NULL, "name", source->name), &reply, error))
		return error_code(error);
	snprintf(path, PATH_MAX, "%s", varlink_string(reply.parameters, "path") ?: "");
	return 0;
}

int top_source_finish(struct top_source *source, struct error *error)
{
	return source->own ? own_finish(source->own, error) : 0;
}

void cleanup_top_source(struct top_source *source)
{
	cleanup_news(&source->news);
	cleanup_watch(&source->watch);
	let_go(source);
	own_free(source->own);
}
