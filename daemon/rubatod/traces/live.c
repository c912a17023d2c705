// SPDX-License-Identifier: MIT
#include "daemon/rubatod/traces/live.h"

#include <bsd/string.h>
#include <stdatomic.h>
#include <sys/eventfd.h>
#include <urcu/rculist.h>
#include <urcu/urcu-memb.h>

#include "consumer/base/text/nearest.h"
#include "consumer/base/text/value.h"
#include "daemon/control/client.h"
#include "daemon/rubatod/process/access.h"
#include "daemon/rubatod/process/log.h"
#include "daemon/rubatod/process/state.h"
#include "daemon/rubatod/process/worker.h"

#define TRACES_PER_USER 8
#define TRACES_OF_USERS (RUBATO_TRACES_MAX / 2) /* the other half is kept for root */
#define RETIRE_NS (10 * NS_PER_SECOND)

static CDS_LIST_HEAD(set);
static pthread_mutex_t set_lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t name_freed = PTHREAD_COND_INITIALIZER;
static int changes = -1;
static _Thread_local json_object *warnings; /* of the start that this thread is making */

int live_init(void)
{
	urcu_memb_register_thread();
	changes = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
	return changes < 0 ? -errno : changes;
}

void live_each(void (*visit)(struct live *live, void *context), void *context)
{
	struct live *live;

	urcu_memb_read_lock();
	cds_list_for_each_entry_rcu(live, &set, node)
		if (!live->retired)
			visit(live, context);
	urcu_memb_read_unlock();
}

void live_probe(void)
{
	pthread_mutex_lock(&set_lock);
	pthread_mutex_unlock(&set_lock);
	urcu_memb_synchronize_rcu();
}

/* Readers without a reference may still be looking: at the trace first, then at the entry. */
static void release(struct urcu_ref *references)
{
	struct live *live = caa_container_of(references, struct live, references);

	urcu_memb_synchronize_rcu();
	trace_free(live->trace, false);
	cleanup_charge(&live->memory);
	pthread_mutex_lock(&set_lock);
	cds_list_del_rcu(&live->node);
	pthread_cond_broadcast(&name_freed);
	pthread_mutex_unlock(&set_lock);
	urcu_memb_synchronize_rcu();
	free(live);
}

void live_put(struct live *live)
{
	urcu_ref_put(&live->references, release);
}

/* Drops the set's own reference. The caller holds another. */
static bool retire(struct live *live)
{
	if (atomic_exchange(&live->retired, true))
		return false;
	live_put(live);
	eventfd_write(changes, 1);
	return true;
}

struct search {
	struct nearest nearest;
	struct live *found;
};

static void match(struct live *live, void *context)
{
	struct search *search = context;

	if (!search->found && !strcasecmp(live->name, search->nearest.typed) &&
	    urcu_ref_get_unless_zero(&live->references))
		search->found = live;
	nearest_offer(&search->nearest, live->name);
}

int live_get(const char *name, struct live **live, struct error *error)
{
	struct search search = { .nearest.typed = name };
	int ret = spec_check_name(name, error);

	if (ret)
		return ret;
	live_each(match, &search);
	if (!search.found) {
		error_set(error, -ESRCH, "no trace named '%s' is running", name);
		nearest_remedy(&search.nearest, "'rubato status' lists the traces", error);
		return -ESRCH;
	}
	*live = search.found;
	return 0;
}

/* With the lock held. Returns the entry that still has the name. */
static struct live *await_name(const char *name)
{
	struct timespec limit = clock_timespec(clock_ns(CLOCK_MONOTONIC) + RETIRE_NS);
	struct live *live, *holder;

	for (bool late = false;;
	     late = pthread_cond_clockwait(&name_freed, &set_lock, CLOCK_MONOTONIC, &limit)) {
		holder = NULL;
		cds_list_for_each_entry(live, &set, node)
			if (!strcasecmp(live->name, name))
				holder = live;
		if (!holder || !holder->retired || late)
			return holder;
	}
}

void live_await(const char *name)
{
	pthread_mutex_lock(&set_lock);
	await_name(name);
	pthread_mutex_unlock(&set_lock);
}

static int check_room(const char *name, uid_t uid, struct error *error)
{
	unsigned int theirs = 0, users = 0;
	struct live *live;

	if (await_name(name)) {
		error_set(error, -EEXIST, "a trace named '%s' already exists", name);
		return error_remedy(error, "choose another name, or end it with 'rubato stop %s'",
				    name);
	}
	cds_list_for_each_entry(live, &set, node) {
		theirs += live->uid == uid;
		users += !access_is_root(live->uid);
	}
	if (access_is_root(uid) || (theirs < TRACES_PER_USER && users < TRACES_OF_USERS))
		return 0;
	error_set(error, -EBUSY,
		  "a user other than root may run %d traces, and all of them together %d",
		  TRACES_PER_USER, TRACES_OF_USERS);
	return error_remedy(error, "stop one, or use sudo");
}

static int claim(const char *name, uid_t uid, struct live **out, struct error *error)
{
	CLEANUP(free) struct live *live = calloc(1, sizeof(*live));
	int ret;

	if (!live)
		return error_no_memory(error);
	strlcpy(live->name, name, sizeof(live->name));
	live->uid = uid;
	urcu_ref_set(&live->references, 2);
	pthread_mutex_init(&live->fetch_lock, NULL);

	pthread_mutex_lock(&set_lock);
	ret = check_room(name, uid, error);
	if (!ret) {
		cds_list_add_tail_rcu(&live->node, &set);
		*out = TAKE(live);
	}
	pthread_mutex_unlock(&set_lock);
	return ret;
}

static void log_end(struct live *live)
{
	struct trace_status status;

	trace_status(live->trace, &status);
	for (size_t i = 0; i < status.incomplete_count; i++)
		log_line(LOG_WARNING, "%s: %s", live->name,
			 stretch_sentence(&status.incomplete[i].all).text);
	log_line(
		LOG_INFO, "%s: stopped after %s: %llu events, %llu lost%s", live->name,
		value_time(status.elapsed_ns).text, status.total.events, status.total.lost,
		retention_summary(&status.removed, trace_rings(live->trace)->flight_recorder).text);
	if (status.problem.code)
		log_error(live->name, &status.problem);
}

/* A trace that ended badly stays, so that status shows why, until somebody stops it. */
static void reap(struct live *live)
{
	struct trace_status status = { 0 };

	if (live->trace)
		trace_status(live->trace, &status);
	if (status.ended && !status.problem.code && retire(live))
		log_end(live);
	eventfd_write(changes, 1);
}

static void reap_and_put(void *live)
{
	reap(live);
	live_put(live);
}

/* From a thread of the trace, which freeing the trace would wait for. */
static void on_end(void *context)
{
	struct live *live = context;

	if (!live->retired && urcu_ref_get_unless_zero(&live->references) &&
	    worker_start(reap_and_put, live, NULL))
		log_line(LOG_ERR, "%s: no thread to spare, so its buffers stay", live->name);
}

static void on_notice(const char *name, const char *text)
{
	if (warnings)
		json_object_array_add(warnings, json_object_new_string(text));
	log_line(LOG_WARNING, "%s: %s", name, text);
	eventfd_write(changes, 1);
}

static bool takes_snapshots(const struct trace *trace)
{
	return trace_options(trace)->mode == RUBATO_MODE_OVERWRITE;
}

/* A trigger's snapshot cannot be refused for want of memory, so its copy counts from the start. */
static u64 memory_of(const struct trace *trace)
{
	u64 copies = takes_snapshots(trace) ? 2 : 1;

	return copies * trace_memory(trace) + trace_extra_memory(trace);
}

static int admit_new(void *context, const struct trace *trace, struct space_share **share,
		     struct error *error)
{
	const char *what = takes_snapshots(trace) ? "the buffers and a snapshot's copy of them" :
						    "the buffers";
	struct live *live = context;
	int ret = share_charge(&live->memory, live->uid, memory_of(trace), what, error);

	if (ret)
		return ret;
	return share_of_disk(live->uid, share, error);
}

static int admit_adopted(void *context, const struct trace *trace, struct space_share **share,
			 struct error *error)
{
	CLEANUP(json_object_put) json_object *note = json_tokener_parse(trace_note(trace));
	uid_t uid = varlink_number(note, "uid");
	struct live *live = context;

	share_impose(&live->memory, uid, memory_of(trace));
	return share_of_disk(uid, share, error);
}

static int start_trace(const struct live_request *request, struct live *live, struct error *error)
{
	CLEANUP(json_object_put) json_object *note = varlink_put_number(NULL, "uid", request->uid);
	char place[PATH_MAX];
	struct trace_setup setup = {
		.options = request->options,
		.output = place,
		.name = live->name,
		.note = json_object_to_json_string(
			varlink_put_flag(note, "configured", request->configured)),
		.owner = request->owner,
		.continues = request->configured || !request->options->output,
		.patient = request->configured,
		.early = request->early,
		.listener = { on_notice, on_end, live, admit_new, client_snapshot },
	};
	struct trace *trace;
	int ret = request->options->output ? 0 :
					     state_place(live->name, request->uid, place, error);

	warnings = request->warnings;
	if (!ret)
		ret = trace_start(&setup, &trace, error);
	warnings = NULL;
	if (ret)
		return ret;
	live->trace = trace;
	if (request->early) {
		log_line(LOG_INFO, "%s: recording, for the next rubatod to store", live->name);
		return 0;
	}
	log_line(LOG_INFO, "%s: started for user %u, writing to %s", live->name, request->uid,
		 trace_output(trace));
	reap(live);
	return 0;
}

static void keep_failure(struct live *live, const struct error *error)
{
	live->failure = *error;
	live->failed = true;
	eventfd_write(changes, 1);
}

int live_start(const struct live_request *request, struct live **out, struct error *error)
{
	CLEANUP(live_put) struct live *live = NULL;
	int ret = spec_check_name(request->name, error);

	if (ret)
		return ret;
	ret = spec_check_output(request->options->output, error);
	if (ret)
		return ret;
	ret = claim(request->name, request->uid, &live, error);
	if (ret)
		return ret;
	live->configured = request->configured;
	ret = start_trace(request, live, error);
	if (ret && request->configured)
		keep_failure(live, error);
	else if (ret)
		retire(live);
	else if (out)
		*out = TAKE(live);
	return ret;
}

int live_adopt(const char *name, struct error *error)
{
	struct trace_listener listener = { on_notice, on_end, NULL, admit_adopted,
					   client_snapshot };
	CLEANUP(json_object_put) json_object *note = NULL;
	CLEANUP(live_put) struct live *live = NULL;
	struct trace *trace;
	int ret = claim(name, 0, &live, error);

	if (ret)
		return ret;
	listener.context = live;
	ret = trace_attach(name, &listener, &trace, error);
	/* Unless another process has it, it runs with nobody to store it: status must say so. */
	if (ret == -EBUSY)
		retire(live);
	else if (ret)
		keep_failure(live, error);
	if (ret)
		return ret;
	note = json_tokener_parse(trace_note(trace));
	live->uid = varlink_number(note, "uid");
	live->configured = varlink_flag(note, "configured");
	live->trace = trace;
	log_line(LOG_INFO, "%s: taken over, writing to %s", name, trace_output(trace));
	reap(live);
	return 0;
}

int live_stop(struct live *live, u64 timeout_ns, struct error *error)
{
	struct trace_status status;
	int ret;

	if (live->failed) {
		retire(live);
		return 0;
	}
	if (!live->trace)
		return error_set(error, -EBUSY, "'%s' is still opening its output", live->name);
	ret = trace_stop(live->trace, timeout_ns, error);
	trace_status(live->trace, &status);
	if (status.ended && retire(live))
		log_end(live);
	return ret;
}

struct gathering {
	void **items;
	size_t count;
};

static void gather(struct live *live, void *context)
{
	struct gathering *all = context;
	void **items = reallocarray(all->items, all->count + 1, sizeof(*items));

	if (!items)
		return;
	all->items = items;
	if (urcu_ref_get_unless_zero(&live->references))
		items[all->count++] = live;
}

void live_each_at_once(void (*work)(void *live))
{
	struct gathering all = { 0 };

	live_each(gather, &all);
	worker_each(work, all.items, all.count);
	while (all.count)
		live_put(all.items[--all.count]);
	free(all.items);
}
