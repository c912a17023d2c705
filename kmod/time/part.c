// SPDX-License-Identifier: GPL-2.0-only
/* Counters, anchors and the frequency channel as a part of the module, which always has it. */
#include <linux/cpu.h>

#include "kmod/core/part.h"
#include "kmod/time/anchor.h"
#include "kmod/time/frequency.h"
#include "kmod/time/incomplete.h"
#include "kmod/time/measure.h"
#include "kmod/time/plug.h"
#include "kmod/time/power.h"

static unsigned int watchers;

static int counter_info(void *unused, void *request)
{
	struct rubato_counter_info *info = request;

	return rubato_counter_describe(info->index, &info->counter);
}

static const struct rubato_request_type module_requests[] = {
	RUBATO_REQUEST(RUBATO_IOC_COUNTER_INFO, rubato_counter_info, counter_info, .answers = true),
	{},
};

static int restate(void *context, void *request)
{
	struct rubato_trace *trace = context;
	u32 state = trace->description.state;

	if (state != RUBATO_STATE_RUNNING && state != RUBATO_STATE_PAUSED)
		return -EBUSY;
	rubato_parts_call(restate, trace);
	rubato_incomplete_end_leases(trace);
	rubato_frequency_restate(trace);
	return 0;
}

static int enable_policies(void *context, void *request)
{
	struct rubato_trace *trace = context;

	if (trace->description.state != RUBATO_STATE_NEW)
		return -EBUSY;
	trace->has_policies = true;
	return 0;
}

static int enable_sightings(void *context, void *request)
{
	struct rubato_trace *trace = context;

	if (trace->description.state != RUBATO_STATE_NEW)
		return -EBUSY;
	trace->has_sightings = true;
	return 0;
}

static int incomplete(void *trace, void *request)
{
	struct rubato_incomplete_status *status = request;

	if (memchr_inv(status->reserved, 0, sizeof(status->reserved)))
		return -E2BIG;
	return rubato_incomplete_status(trace, status);
}

static int missed_kprobes(void *trace, void *request)
{
	rubato_incomplete_kprobes(trace, request);
	return 0;
}

static const struct rubato_request_type trace_requests[] = {
	RUBATO_REQUEST(RUBATO_IOC_RESTATE, rubato_request, restate),
	RUBATO_REQUEST(RUBATO_IOC_ENABLE_POLICIES, rubato_request, enable_policies),
	RUBATO_REQUEST(RUBATO_IOC_ENABLE_SIGHTINGS, rubato_request, enable_sightings),
	RUBATO_REQUEST(RUBATO_IOC_INCOMPLETE, rubato_incomplete_status, incomplete,
		       .answers = true),
	RUBATO_REQUEST(RUBATO_IOC_MISSED_KPROBES, rubato_missed_kprobes, missed_kprobes,
		       .answers = true),
	{},
};

static u64 features(void)
{
	return RUBATO_FEATURE_INCOMPLETE | RUBATO_FEATURE_LATE_RINGS;
}

static void init(void)
{
	rubato_counter_init();
	rubato_measure_init();
}

static int create(struct rubato_trace *trace)
{
	int error = rubato_timebase_init(trace);

	return error ?: rubato_incomplete_create(trace);
}

/* The machine is watched only while there is a trace, so that an idle module costs nothing. */
static int watch_machine(void)
{
	int error = rubato_power_watch();

	if (error)
		return error;
	error = rubato_frequency_watch();
	if (error)
		rubato_power_unwatch();
	return error;
}

static int join(struct rubato_trace *trace)
{
	int error = watchers ? 0 : watch_machine();
	unsigned int cpu;

	if (error)
		return error;
	watchers++;
	trace->watches_machine = true;
	cpus_read_lock();
	for_each_online_cpu(cpu)
		rubato_plug_admit(trace, cpu);
	cpus_read_unlock();

	error = rubato_power_join(trace);
	if (!error)
		rubato_frequency_join(trace);
	return error;
}

static int change_state(struct rubato_trace *trace, u32 old, u32 new)
{
	if (old != RUBATO_STATE_NEW)
		rubato_frequency_report_pause(trace, new != RUBATO_STATE_RUNNING);
	if (new == RUBATO_STATE_STOPPED) {
		/* The last measurements reach beyond the last events. */
		rubato_trace_expose_all(trace, false);
		rubato_measure_finish(trace);
	}
	return 0;
}

static void leave(struct rubato_trace *trace)
{
	rubato_frequency_leave(trace);
	rubato_power_leave(trace);
	if (trace->watches_machine && !--watchers) {
		rubato_frequency_unwatch();
		rubato_power_unwatch();
	}
}

static void free_trace(struct rubato_trace *trace)
{
	rubato_incomplete_free(trace);
	if (trace->time.counter)
		rubato_counter_put(trace->time.counter);
}

static void catch_up(struct rubato_trace *trace)
{
	rubato_frequency_check_wall_clock();
}

const struct rubato_part rubato_time_part = {
	.features = features,
	.module_requests = module_requests,
	.trace_requests = trace_requests,
	.init = init,
	.create = create,
	.join = join,
	.change_state = change_state,
	.started = rubato_frequency_restate,
	.leave = leave,
	.free = free_trace,
	.catch_up = catch_up,
};
