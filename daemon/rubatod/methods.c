// SPDX-License-Identifier: MIT
/* The methods of io.rubato.Control, and who may call each. */
#include "consumer/base/text/value.h"
#include "daemon/recorder/mark.h"
#include "daemon/recorder/recorder.h"
#include "daemon/rubatod/call.h"
#include "daemon/rubatod/process/access.h"
#include "daemon/rubatod/process/log.h"
#include "daemon/rubatod/traces/feed.h"
#include "daemon/rubatod/traces/roster.h"
#include "daemon/rubatod/traces/snapshots.h"
#include "daemon/rubatod/traces/summary.h"

#define OUTPUT_NS (30 * NS_PER_SECOND) /* that a caller waits for a blocked output */

static bool may_change(const struct call *call, const struct live *live)
{
	return access_is_root(call->peer.uid) || call->peer.uid == live->uid;
}

static struct folder_owner caller(const struct call *call)
{
	return (struct folder_owner){ true, call->peer.uid, call->peer.gid };
}

static int find(const struct call *call, struct live **live, struct error *error)
{
	return live_get(varlink_string(call->in, "name"), live, error);
}

static int check_running(const struct live *live, struct error *error)
{
	if (live->trace)
		return 0;
	if (!live->failed)
		return error_set(error, -EBUSY, "'%s' is still opening its output", live->name);
	error_set(error, -EIO, "'%s' failed to start: %s", live->name, live->failure.cause);
	return error_remedy(error, "put that right, and run 'rubato reload'");
}

static int check_owner(const struct call *call, const struct live *live, struct error *error)
{
	if (may_change(call, live))
		return 0;
	error_set(error, -EPERM, "'%s' is user %u's trace, and only they and root may change it",
		  live->name, live->uid);
	return error_remedy(error, "use sudo; you may snapshot or follow it as you are");
}

static int find_own(const struct call *call, struct live **live, struct error *error)
{
	int ret = find(call, live, error);

	if (ret)
		return ret;
	ret = check_owner(call, *live, error);
	if (ret)
		return ret;
	return check_running(*live, error);
}

static int find_running(const struct call *call, struct live **live, struct error *error)
{
	int ret = find(call, live, error);

	if (ret)
		return ret;
	return check_running(*live, error);
}

static int choose_owner(const struct call *call, struct folder_owner *owner, struct error *error)
{
	bool has_uid = json_object_object_get(call->in, "uid");
	bool has_gid = json_object_object_get(call->in, "gid");

	if (access_is_root(call->peer.uid))
		*owner = (struct folder_owner){ has_uid || has_gid, varlink_number(call->in, "uid"),
						varlink_number(call->in, "gid") };
	else if (has_uid || has_gid)
		return error_set(error, -EPERM,
				 "only root may give a trace's files to another user");
	else
		*owner = caller(call);
	return 0;
}

static int start(struct call *call, struct error *error)
{
	CLEANUP(trace_options) struct trace_options options = { 0 };
	CLEANUP(live_put) struct live *live = NULL;
	struct live_request request = { varlink_string(call->in, "name"), &options,
					call->peer.uid };
	int ret = choose_owner(call, &request.owner, error);

	varlink_put(call->out, "warnings", json_object_new_array());
	request.warnings = varlink_get(call->out, "warnings", json_type_array);
	if (!ret)
		ret = spec_to_options(json_object_object_get(call->in, "options"),
				      access_is_root(call->peer.uid), &options, error);
	if (!ret)
		ret = live_start(&request, &live, error);
	if (!ret)
		varlink_put_string(call->out, "output", trace_output(live->trace));
	return ret;
}

static int change_state(struct call *call, int (*change)(struct trace *, struct error *),
			const char *done, struct error *error)
{
	CLEANUP(live_put) struct live *live = NULL;
	int ret = find_own(call, &live, error);

	if (!ret)
		ret = change(live->trace, error);
	if (!ret)
		log_line(LOG_INFO, "%s: %s for user %u", live->name, done, call->peer.uid);
	return ret;
}

static int pause_trace(struct call *call, struct error *error)
{
	return change_state(call, trace_pause, "paused", error);
}

static int resume_trace(struct call *call, struct error *error)
{
	return change_state(call, trace_resume, "resumed", error);
}

static int store_chunk(struct call *call,
		       int (*store)(struct trace *, u64, char[PATH_MAX], struct error *),
		       struct error *error)
{
	CLEANUP(live_put) struct live *live = NULL;
	char path[PATH_MAX];
	int ret = find_own(call, &live, error);

	if (!ret)
		ret = store(live->trace, OUTPUT_NS, path, error);
	if (!ret)
		varlink_put_string(call->out, "path", path);
	return ret;
}

static int rotate(struct call *call, struct error *error)
{
	return store_chunk(call, trace_rotate, error);
}

static int flush(struct call *call, struct error *error)
{
	return store_chunk(call, trace_flush, error);
}

static int snapshot(struct call *call, struct error *error)
{
	CLEANUP(live_put) struct live *live = NULL;
	int ret = find_running(call, &live, error);
	char path[PATH_MAX];

	if (ret)
		return ret;
	ret = may_change(call, live) ? trace_snapshot(live->trace, OUTPUT_NS, path, error) :
				       snapshots_store_for(live, caller(call), path, error);
	if (ret)
		return ret;
	log_line(LOG_INFO, "%s: snapshot for user %u in %s", live->name, call->peer.uid, path);
	varlink_put_string(call->out, "path", path);
	return 0;
}

static int fetch(struct call *call, struct error *error)
{
	CLEANUP(spool) struct spool spool = { .packets = -1 };
	CLEANUP(live_put) struct live *live = NULL;
	int ret = find_running(call, &live, error);

	if (!ret)
		ret = snapshots_spool_for(live, call->peer.uid, &spool, error);
	if (ret)
		return ret;
	log_line(LOG_INFO, "%s: snapshot handed to user %u", live->name, call->peer.uid);
	varlink_put(call->out, "files", TAKE(spool.files));
	call->descriptor = TAKE_FD(spool.packets);
	return 0;
}

struct follower {
	size_t rings;
	struct live *live;
	struct charge memory;
};

static void free_follower(struct follower *follower)
{
	cleanup_charge(&follower->memory);
	cleanup_live_put(&follower->live);
	free(follower);
}

DEFINE_CLEANUP(struct follower *, free_follower)

static void feed(struct call *call, int socket)
{
	CLEANUP(free_follower) struct follower *follower = call->context;

	feed_run(follower->live->trace, follower->rings, varlink_number(call->in, "since_ns"),
		 varlink_number(call->in, "round_ns"), socket);
}

static int follow(struct call *call, struct error *error)
{
	CLEANUP(free_follower) struct follower *follower = calloc(1, sizeof(*follower));
	CLEANUP(live_put) struct live *live = NULL;
	json_object *files = NULL;
	int ret = call->upgrade ? 0 : error_usage(error, "Follow must be called with \"upgrade\"");

	if (!follower)
		return error_no_memory(error);
	if (!ret)
		ret = find_running(call, &live, error);
	if (!ret)
		ret = share_charge(&follower->memory, call->peer.uid, feed_memory(live->trace),
				   "a follower's copy of a sub-buffer", error);
	if (ret)
		return ret;
	for (const struct sink_file *file = trace_files(live->trace); file->name; file++)
		files = varlink_put(files, file->name,
				    json_object_new_string_len(file->data, file->size));
	varlink_put(call->out, "files", files);
	follower->rings = trace_rings(live->trace)->count;
	varlink_put_number(call->out, "rings", follower->rings);
	log_line(LOG_INFO, "%s: followed by user %u", live->name, call->peer.uid);
	call->take_over = feed;
	follower->live = TAKE(live);
	call->context = TAKE(follower);
	return 0;
}

/* A slow disk is waited for as long as the caller likes; a blocked one is reported. */
static int stop_patiently(struct live *live, struct error *error)
{
	struct trace_status before = { 0 }, after;
	int ret;

	while ((ret = live_stop(live, OUTPUT_NS, error)) == -ETIMEDOUT) {
		trace_status(live->trace, &after);
		if (!before.elapsed_ns ? after.problem.code : after.disk_bytes == before.disk_bytes)
			break;
		before = after;
	}
	return ret;
}

static int stop(struct call *call, struct error *error)
{
	struct live *live;
	int ret = find(call, &live, error);

	if (ret)
		return ret;
	ret = check_owner(call, live, error);
	if (!ret)
		ret = stop_patiently(live, error);
	varlink_put(call->out, "trace", summary_trace(live));
	live_put(live);
	live_await(varlink_string(call->in, "name"));
	return ret;
}

static void add_summary(struct live *live, void *traces)
{
	json_object_array_add(traces, summary_trace(live));
}

static int status(struct call *call, struct error *error)
{
	CLEANUP(json_object_put) json_object *traces = json_object_new_array();
	CLEANUP(live_put) struct live *live = NULL;
	struct error fault;

	if (!traces)
		return error_no_memory(error);
	if (!varlink_string(call->in, "name"))
		live_each(add_summary, traces);
	else if (find(call, &live, error))
		return error_code(error);
	else
		add_summary(live, traces);
	roster_config_fault(&fault);
	varlink_put(call->out, "traces", TAKE(traces));
	varlink_put(call->out, "config_problem", summary_problem(&fault));
	return 0;
}

static int open_for_marks(u32 index, struct error *error)
{
	CLEANUP(recorder_free) struct recorder *recorder = NULL;
	int ret = recorder_open_marks(index);

	/* The module's descriptor also serves the traces that are still to come. */
	if (ret < 0 && !index) {
		ret = recorder_open(RECORDER_AUTO, &recorder, error);
		if (ret)
			return ret;
		ret = recorder_open_marks(index);
	}
	if (ret == -ENOENT)
		return error_set(error, -ENODEV, "no trace is running");
	return ret < 0 ? error_errno(error, ret, "cannot open a descriptor for marks") : ret;
}

static int open_marks(struct call *call, struct error *error)
{
	u32 index = varlink_number(call->in, "index");
	CLEANUP(close) int next = recorder_open_marks(index + 1);

	if (next >= 0)
		varlink_put_number(call->out, "next", index + 1);
	call->descriptor = open_for_marks(index, error);
	return call->descriptor;
}

static int mark(struct call *call, struct error *error)
{
	static const char *const kinds[] = { "point", "begin", "end", NULL };
	CLEANUP(close) int fd = -1;
	struct mark mark;
	int kind, ret;

	ret = value_parse_choice(varlink_string(call->in, "kind") ?: *kinds, kinds, &kind, error);
	if (ret)
		return ret;
	ret = mark_compose(kind, (const char *[]){ varlink_string(call->in, "text"), NULL }, &mark,
			   error);
	if (ret)
		return ret;
	fd = open_for_marks(0, error);
	return fd < 0 ? fd : mark_write_everywhere(&mark, error);
}

static int reload(struct call *call, struct error *error)
{
	int ret;

	if (!access_is_root(call->peer.uid)) {
		error_set(error, -EPERM, "only root may reload the configuration");
		return error_remedy(error, "use sudo");
	}
	ret = roster_load(error);
	log_line(LOG_INFO, "%s", ret ? "the reload failed" : "reloaded");
	return ret;
}

/* clang-format off */
#define NAME { "name", json_type_string }

const struct method control_methods[] = {
	{ "Start", start, { NAME, { "options", json_type_object, true },
			    { "uid", json_type_int, true }, { "gid", json_type_int, true } } },
	{ "Pause", pause_trace, { NAME } },
	{ "Resume", resume_trace, { NAME } },
	{ "Rotate", rotate, { NAME } },
	{ "Flush", flush, { NAME } },
	{ "Snapshot", snapshot, { NAME } },
	{ "Fetch", fetch, { NAME } },
	{ "Follow", follow, { NAME, { "since_ns", json_type_int },
			      { "round_ns", json_type_int, true } } },
	{ "Stop", stop, { NAME } },
	{ "Status", status, { { "name", json_type_string, true } } },
	{ "Mark", mark, { { "text", json_type_string }, { "kind", json_type_string, true } } },
	{ "OpenMarks", open_marks, { { "index", json_type_int, true } } },
	{ "Reload", reload },
	{},
};
/* clang-format on */
