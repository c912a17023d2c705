// SPDX-License-Identifier: MIT
#include "daemon/rubatod/traces/roster.h"

#include "daemon/rubatod/process/log.h"
#include "daemon/rubatod/process/worker.h"
#include "daemon/rubatod/traces/config.h"
#include "daemon/rubatod/traces/live.h"

#define STOP_NS (20 * NS_PER_SECOND)
#define LOAD_NS (60 * NS_PER_SECOND)
/* A daemon that was just killed takes a moment to let go of its traces. */
#define ADOPT_ATTEMPTS 40
#define ADOPT_PAUSE_US 50000

struct job {
	char name[RUBATO_NAME_SIZE];
	json_object *spec;
	struct error error;
};

static const char *config_path;
static pthread_mutex_t load_lock = PTHREAD_MUTEX_INITIALIZER;
static bool loaded_before, early;
static struct config wanted; /* under load_lock */

static pthread_mutex_t fault_lock = PTHREAD_MUTEX_INITIALIZER;
static struct error last_fault;

void roster_set_config(const char *path)
{
	config_path = path;
}

void roster_config_fault(struct error *fault)
{
	pthread_mutex_lock(&fault_lock);
	*fault = last_fault;
	pthread_mutex_unlock(&fault_lock);
}

/* Logs every failure, and returns the first. */
static int run_jobs(void (*work)(void *), struct job *jobs, size_t count, struct error *error)
{
	CLEANUP(free) void **items = calloc(count + 1, sizeof(*items));
	int ret = 0;

	if (!items)
		return error_no_memory(error);
	for (size_t i = 0; i < count; i++)
		items[i] = &jobs[i];
	worker_each(work, items, count);
	for (struct job *job = jobs; job < jobs + count; job++) {
		if (!job->error.code)
			continue;
		log_error(job->name, &job->error);
		if (!ret && error) {
			*error = job->error;
			error->usage = false;
			ret = error_prefix(error, "%s", job->name);
		}
	}
	return ret;
}

static void adopt(void *argument)
{
	struct job *job = argument;

	for (int attempt = 1; live_adopt(job->name, &job->error); attempt++) {
		if (job->error.code != -EBUSY || attempt == ADOPT_ATTEMPTS)
			return;
		usleep(ADOPT_PAUSE_US);
	}
	job->error.code = 0;
}

static void adopt_all(struct recorder *recorder)
{
	CLEANUP(free) struct job *jobs = calloc(RUBATO_TRACES_MAX, sizeof(*jobs));
	size_t count = 0;

	for (u32 index = 0; jobs && index < RUBATO_TRACES_MAX; index++) {
		CLEANUP(live_put) struct live *live = NULL;
		char *name = jobs[count].name;

		if (recorder->ops->list_trace(recorder, index, name))
			break;
		if (!*name)
			continue;
		/* An earlier load may have failed to take it over, or to start another so named. */
		if (!live_get(name, &live, NULL) && (!live->failed || live_stop(live, 0, NULL)))
			continue;
		count++;
	}
	run_jobs(adopt, jobs, count, NULL);
}

static void stop_if_unwanted(void *argument)
{
	struct live *live = argument;
	struct trace *trace = live->trace;
	CLEANUP(json_object_put) json_object *spec = NULL;
	struct trace_status status = { 0 };
	struct error error;

	if (!live->configured)
		return;
	if (trace) {
		trace_status(trace, &status);
		spec = spec_from_options(trace_options(trace));
		if (!spec ||
		    (!status.ended &&
		     json_object_equal(spec, json_object_object_get(wanted.traces, live->name))))
			return;
	}
	if (live_stop(live, STOP_NS, &error) == -ETIMEDOUT)
		log_error(live->name, &error);
}

static void start_if_missing(void *argument)
{
	CLEANUP(trace_options) struct trace_options options = { 0 };
	CLEANUP(live_put) struct live *live = NULL;
	struct job *job = argument;
	struct live_request request = { job->name, &options, geteuid(), .configured = true,
					.early = early };
	struct trace_status status = { 0 };

	if (!live_get(job->name, &live, NULL) && live->configured) {
		if (live->trace)
			trace_status(live->trace, &status);
		if (status.state != RUBATO_STATE_STOPPED)
			return;
	}
	if (!spec_to_options(job->spec, true, &options, &job->error) &&
	    !live_start(&request, NULL, &job->error))
		job->error.code = 0;
}

static int start_wanted(struct error *error)
{
	size_t count = json_object_object_length(wanted.traces);
	CLEANUP(free) struct job *jobs = calloc(count + 1, sizeof(*jobs));
	struct json_object_iter trace;
	struct job *job = jobs;

	if (!jobs)
		return error_no_memory(error);
	json_object_object_foreachC(wanted.traces, trace) {
		snprintf(job->name, sizeof(job->name), "%s", trace.key);
		job++->spec = trace.val;
	}
	return run_jobs(start_if_missing, jobs, count, error);
}

static int load(struct error *error)
{
	CLEANUP(recorder_free) struct recorder *recorder = NULL, *ftrace = NULL;
	bool first = !loaded_before;
	int ret = 0;

	loaded_before = true;
	if (!recorder_find(RECORDER_MODULE, &recorder) && !early)
		adopt_all(recorder);
	if (!early && !recorder_find(RECORDER_FTRACE, &ftrace))
		adopt_all(ftrace);
	config_load(config_path, recorder, &wanted);
	pthread_mutex_lock(&fault_lock);
	last_fault = wanted.first_fault;
	pthread_mutex_unlock(&fault_lock);

	if (wanted.traces && !wanted.faults)
		live_each_at_once(stop_if_unwanted);
	if (wanted.traces && (!wanted.faults || first))
		ret = start_wanted(error);
	json_object_put(TAKE(wanted.traces));
	if (!wanted.faults)
		return ret;
	log_line(LOG_WARNING, "the configuration is faulty, so no running trace was touched");
	*error = wanted.first_fault;
	return error->code;
}

int roster_load(struct error *error)
{
	struct timespec limit = clock_timespec(clock_ns(CLOCK_MONOTONIC) + LOAD_NS);
	int ret;

	if (pthread_mutex_clocklock(&load_lock, CLOCK_MONOTONIC, &limit)) {
		error_set(error, -EBUSY, "an earlier reload is still waiting for an output");
		log_error(NULL, error);
		return error_remedy(error, "'rubato status' shows which trace is starting");
	}
	ret = load(error);
	pthread_mutex_unlock(&load_lock);
	return ret;
}

int roster_start_early(struct error *error)
{
	early = true;
	return load(error);
}

static void stop(void *live)
{
	live_stop(live, CLOCK_NEVER, NULL);
}

void roster_stop_all(void)
{
	live_each_at_once(stop);
}

/* No daemon may follow, as when a machine without a service manager shuts down. */
static void store(void *argument)
{
	struct live *live = argument;
	char path[PATH_MAX];

	if (live->trace && !trace_rings(live->trace)->flight_recorder)
		trace_rotate(live->trace, CLOCK_NEVER, path, NULL);
	if (live->trace)
		log_line(LOG_INFO, "%s: left running for the next rubatod", live->name);
}

void roster_hand_over(void)
{
	live_each_at_once(store);
}
