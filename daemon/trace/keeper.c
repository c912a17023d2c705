// SPDX-License-Identifier: MIT
#include "daemon/trace/keeper.h"

#include <bsd/string.h>
#include <poll.h>
#include <semaphore.h>
#include <stdatomic.h>
#include <sys/eventfd.h>
#include <sys/inotify.h>
#include <sys/param.h>
#include <sys/timerfd.h>
#include <urcu/wfcqueue.h>

#include "daemon/trace/chunks.h"
#include "daemon/trace/events.h"
#include "daemon/trace/late_cpus.h"
#include "daemon/trace/memo.h"
#include "daemon/trace/triggers.h"

#define RETRY_NS NS_PER_SECOND
#define REQUESTS_MAX 256

/* Whichever of caller and keeper is done with it last frees it. */
struct request {
	struct cds_wfcq_node node;
	enum keeper_task task;
	atomic_int users;
	sem_t done;
	struct error error;
	char path[PATH_MAX];
};

/* Times are CLOCK_BOOTTIME, and CLOCK_NEVER where nothing is planned. */
struct keeper {
	struct trace *trace;
	pthread_t thread;
	bool started;
	atomic_bool leaving;
	int wake;
	int timer;
	int removals; /* inotify, or -1: the next write then finds out */
	int watch;
	u64 watched_chunk;
	struct __cds_wfcq_head head;
	struct cds_wfcq_tail tail;
	atomic_int waiting;

	u64 end_at;
	_Atomic u64 flush_at;
	u64 retry_at;
	u64 snapshot_at; /* for a trigger that has fired */
	int failure; /* of the last attempt */
	bool restarted; /* and nothing has worked since */
	bool module_waits;
	bool has_every_ring;
	bool ended;
	struct error result;
};

static u64 now_ns(void)
{
	return clock_ns(CLOCK_BOOTTIME);
}

static u64 after(u64 start, u64 length)
{
	return length ? start + length : CLOCK_NEVER;
}

int keeper_new(struct trace *trace, struct error *error)
{
	struct keeper *keeper = calloc(1, sizeof(*keeper));

	if (!keeper)
		return error_no_memory(error);
	trace->keeper = keeper;
	keeper->trace = trace;
	__cds_wfcq_init(&keeper->head, &keeper->tail);
	keeper->removals = trace_is_series(trace) ? inotify_init1(IN_CLOEXEC | IN_NONBLOCK) : -1;
	keeper->wake = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
	keeper->timer = timerfd_create(CLOCK_BOOTTIME, TFD_CLOEXEC);
	if (keeper->wake < 0 || keeper->timer < 0)
		return error_errno(error, -errno, "cannot set up the trace's timers");
	return 0;
}

void keeper_alert(void *keeper)
{
	eventfd_write(((struct keeper *)keeper)->wake, 1);
}

void keeper_hurry(struct keeper *keeper)
{
	keeper->flush_at = 0;
	keeper_alert(keeper);
}

static void watch_chunk(struct keeper *keeper)
{
	const struct sink *sink = keeper->trace->current;

	if (keeper->removals < 0 || !sink || sink->chunk == keeper->watched_chunk)
		return;
	inotify_rm_watch(keeper->removals, keeper->watch);
	/* A file shows its removal as a change in its count of links. */
	keeper->watch = inotify_add_watch(keeper->removals, sink->path, IN_DELETE | IN_ATTRIB);
	keeper->watched_chunk = sink->chunk;
}

/* `apply` is output_tidy() or output_tend(). */
static void tidy(struct keeper *keeper, void (*apply)(struct output *output))
{
	struct output *output = keeper->trace->output;
	u64 removed = output_toll(output).chunks;

	apply(output);
	if (output_toll(output).chunks != removed)
		memo_save(keeper->trace, NULL);
}

static int rotate(struct keeper *keeper, struct error *error)
{
	int ret = chunks_advance(keeper->trace, false, error);

	if (ret)
		return ret;
	return chunks_settle(keeper->trace, error);
}

/*
 * Space may come back, so a full disk is waited out. After any other failure a new chunk is worth
 * one try, and after a removal it is the only way.
 */
static bool should_restart(const struct keeper *keeper, int code)
{
	const struct trace *trace = keeper->trace;

	if (!trace_is_series(trace) || output_is_stream(trace->path) || !trace->resumed ||
	    trace->rings.flight_recorder)
		return false;
	return code == -ESTALE || (code != -ENOSPC && code != -EDQUOT && !keeper->restarted);
}

static int adopt_and_settle(struct keeper *keeper, struct error *error)
{
	int adopted = keeper->has_every_ring ? 0 : late_cpus_adopt(keeper->trace, error);
	int ret = chunks_settle(keeper->trace, error);

	keeper->has_every_ring = !adopted;
	if (ret)
		return ret;
	return adopted;
}

/* With `mend` it may give up a chunk. That waits for a retry, so as not to race with `rm -r`. */
static int settle(struct keeper *keeper, bool mend, struct error *error)
{
	int ret = adopt_and_settle(keeper, error);

	if (ret && mend && should_restart(keeper, ret)) {
		ret = chunks_advance(keeper->trace, true, error);
		keeper->restarted |= !ret;
		if (!ret)
			ret = chunks_settle(keeper->trace, error);
	}
	keeper->restarted &= !!ret;
	return ret;
}

static void report(struct keeper *keeper, int ret, const struct error *error)
{
	keeper->failure = ret;
	keeper->retry_at = ret ? now_ns() + RETRY_NS : CLOCK_NEVER;
	/* Nobody will ever read the output again. */
	if (ret == -EPIPE)
		keeper->end_at = 0;
	trace_set_health(keeper->trace, ret ? error : NULL);
}

static void look_after(struct keeper *keeper)
{
	struct trace *trace = keeper->trace;
	struct error error;
	int ret;

	if (keeper->failure && now_ns() < keeper->retry_at)
		return;
	if (keeper->failure && trace->resumed)
		tidy(keeper, output_tidy);
	ret = settle(keeper, keeper->failure, &error);
	if (!ret && trace->current && output_wants_rotation(trace->output, trace->current))
		ret = rotate(keeper, &error);
	if (!ret && trace->current && now_ns() >= keeper->flush_at) {
		keeper->flush_at = after(now_ns(), trace_options_flush_ns(&trace->options));
		ret = chunks_flush(trace, &error);
	}
	if (!ret)
		ret = triggers_serve(trace, &keeper->snapshot_at, &error);
	if (trace->resumed)
		tidy(keeper, output_tend);
	/* If this fails, so will the next packet, or else the next attempt makes up for it. */
	if (!ret && trace->current)
		namer_store(trace->namer, trace->current, false, NULL);
	watch_chunk(keeper);
	report(keeper, ret, &error);
}

static void end(struct keeper *keeper)
{
	struct trace *trace = keeper->trace;

	trace_set_state(trace, RUBATO_STATE_STOPPED, NULL);
	events_finish(trace);
	keeper->has_every_ring = false;
	if (keeper->failure && trace->resumed)
		tidy(keeper, output_tidy);
	settle(keeper, true, NULL);
	if (!chunks_end(trace, &keeper->result))
		keeper->result = (struct error){ 0 };
	trace->recorder->ops->persist(trace->recorder, false);
	output_conclude(trace->output);
	tidy(keeper, output_tidy);
	keeper->ended = true;

	pthread_mutex_lock(&trace->health_lock);
	trace->ended = true;
	trace->problem = keeper->result;
	pthread_mutex_unlock(&trace->health_lock);
	if (trace->listener.ended)
		trace->listener.ended(trace->listener.context);
}

static int store_on_request(struct keeper *keeper, struct request *request)
{
	int ret = settle(keeper, true, &request->error);

	if (!ret) {
		strlcpy(request->path, keeper->trace->current->path, sizeof(request->path));
		ret = request->task == KEEPER_ROTATE ? rotate(keeper, &request->error) :
						       chunks_flush(keeper->trace, &request->error);
	}
	report(keeper, ret, &request->error);
	return ret;
}

static int snapshot_on_request(struct keeper *keeper, struct request *request)
{
	int ret = settle(keeper, false, &request->error);

	if (ret)
		return ret;
	return chunks_snapshot(keeper->trace, false, request->path, &request->error);
}

static int perform(struct keeper *keeper, struct request *request)
{
	int ret;

	if (request->task == KEEPER_END) {
		if (!keeper->ended)
			end(keeper);
		request->error = keeper->result;
		return keeper->result.code;
	}
	if (keeper->ended)
		return error_set(&request->error, -EBUSY, "the trace has stopped");
	if (request->task == KEEPER_SNAPSHOT)
		ret = snapshot_on_request(keeper, request);
	else
		ret = store_on_request(keeper, request);
	tidy(keeper, output_tidy);
	return ret;
}

static void put_request(struct request *request)
{
	if (atomic_fetch_sub(&request->users, 1) == 1)
		free(request);
}

static bool serve_request(struct keeper *keeper)
{
	struct request *request = (void *)__cds_wfcq_dequeue_blocking(&keeper->head, &keeper->tail);

	if (!request)
		return false;
	request->error.code = perform(keeper, request);
	keeper->waiting--;
	sem_post(&request->done);
	put_request(request);
	return true;
}

/* News stands until it is dealt with, so what cannot be dealt with now must not wake the keeper. */
static unsigned int wanted_news(const struct keeper *keeper)
{
	unsigned int news = RECORDER_NEW_MODULE;

	if (keeper->ended)
		return 0;
	if (!keeper->failure && keeper->snapshot_at == CLOCK_NEVER)
		news |= RECORDER_FIRED;
	if (keeper->has_every_ring)
		news |= RECORDER_NEW_CPU;
	return news;
}

static void sleep_until_needed(struct keeper *keeper)
{
	u64 planned = MIN(output_due_at(keeper->trace->output), keeper->snapshot_at);
	u64 next = keeper->failure ? keeper->retry_at : MIN(planned, keeper->flush_at);
	struct recorder *recorder = keeper->trace->recorder;
	struct pollfd sources[] = {
		{ keeper->wake, POLLIN },
		{ keeper->removals, POLLIN },
		{ keeper->timer, POLLIN },
		recorder->ops->await(recorder, wanted_news(keeper)),
	};
	unsigned int news;
	struct itimerspec timer = { 0 };
	char ignored[4096];

	next = MIN(next, keeper->end_at);
	if (!keeper->ended && next != CLOCK_NEVER)
		timer.it_value =
			clock_timespec(MAX(next, clock_ns(CLOCK_BOOTTIME)) + clock_boot_shift());
	timerfd_settime(keeper->timer, TFD_TIMER_ABSTIME, &timer, NULL);
	poll(sources, ARRAY_SIZE(sources), -1);
	news = recorder->ops->news(recorder, &sources[ARRAY_SIZE(sources) - 1]);
	keeper->module_waits = news & RECORDER_NEW_MODULE;
	if (news & RECORDER_NEW_CPU)
		keeper->has_every_ring = false;
	for (int i = 0; i < 2; i++)
		while (sources[i].revents && read(sources[i].fd, ignored, sizeof(ignored)) > 0)
			continue;
}

static void *keep(void *argument)
{
	struct keeper *keeper = argument;
	struct trace *trace = keeper->trace;

	pthread_setname_np(pthread_self(), "rubato-keeper");
	while (!keeper->leaving) {
		bool served;

		trace->busy_since = clock_ns(CLOCK_MONOTONIC_COARSE);
		served = serve_request(keeper);
		if (!keeper->ended &&
		    (trace->state == RUBATO_STATE_STOPPED || now_ns() >= keeper->end_at))
			end(keeper);
		if (!keeper->ended)
			look_after(keeper);
		if (keeper->module_waits)
			events_follow_modules(trace);
		keeper->module_waits = false;
		trace->busy_since = 0;
		if (!served)
			sleep_until_needed(keeper);
	}
	return NULL;
}

int keeper_start(struct keeper *keeper, struct error *error)
{
	int ret;

	keeper->end_at = after(keeper->trace->started_ns, keeper->trace->options.duration_ns);
	/* From the trace's start, so that restarts cannot put rotation off for ever. */
	output_set_beat(keeper->trace->output, keeper->trace->started_ns);
	keeper->flush_at = after(now_ns(), trace_options_flush_ns(&keeper->trace->options));
	ret = host_start_thread(&keeper->thread, keep, keeper, error);
	keeper->started = !ret;
	return ret;
}

static int wait_for(struct request *request, u64 timeout_ns)
{
	struct timespec limit = clock_timespec(clock_ns(CLOCK_MONOTONIC) + timeout_ns);
	int ret;

	do
		ret = timeout_ns == CLOCK_NEVER ?
			      sem_wait(&request->done) :
			      sem_clockwait(&request->done, CLOCK_MONOTONIC, &limit);
	while (ret && errno == EINTR);
	return ret;
}

static int blocked(const struct keeper *keeper, struct error *error)
{
	error_set(error, -ETIMEDOUT, "the output %s is blocked", keeper->trace->path);
	return error_remedy(error, "check its disk or server; the work goes on once it answers");
}

int keeper_call(struct keeper *keeper, enum keeper_task task, u64 timeout_ns, char *path,
		struct error *error)
{
	struct request *request;
	int ret;

	if (keeper->waiting >= REQUESTS_MAX)
		return blocked(keeper, error);
	request = calloc(1, sizeof(*request));
	if (!request)
		return error_no_memory(error);
	request->task = task;
	request->users = 2;
	sem_init(&request->done, 0, 0);
	cds_wfcq_node_init(&request->node);
	keeper->waiting++;
	cds_wfcq_enqueue(&keeper->head, &keeper->tail, &request->node);
	keeper_alert(keeper);

	if (wait_for(request, timeout_ns)) {
		ret = blocked(keeper, error);
	} else {
		ret = request->error.code;
		if (ret && error)
			*error = request->error;
		if (!ret && path)
			strlcpy(path, request->path, PATH_MAX);
	}
	put_request(request);
	return ret;
}

void keeper_stop(struct keeper *keeper)
{
	if (!keeper || !keeper->started)
		return;
	keeper->leaving = true;
	keeper_alert(keeper);
	pthread_join(keeper->thread, NULL);
}

void keeper_free(struct keeper *keeper)
{
	struct cds_wfcq_node *node;

	if (!keeper)
		return;
	while ((node = __cds_wfcq_dequeue_blocking(&keeper->head, &keeper->tail)))
		put_request((struct request *)node);
	cleanup_close(&keeper->removals);
	cleanup_close(&keeper->timer);
	cleanup_close(&keeper->wake);
	free(keeper);
}
