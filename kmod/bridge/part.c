// SPDX-License-Identifier: GPL-2.0-only
/* The bridge as a part of the module. */
#include "kmod/bridge/arrival.h"
#include "kmod/bridge/bridge.h"
#include "kmod/bridge/reaper.h"
#include "kmod/core/part.h"

static int enable_bridge(void *trace, void *request)
{
	const struct rubato_enable_bridge *enable = request;

	return enable->reserved ? -E2BIG : rubato_bridge_enable(trace, enable);
}

static int enable_profile(void *trace, void *request)
{
	return rubato_bridge_profile(trace, request);
}

static int next_bridged(void *trace, void *request)
{
	return rubato_bridge_next(trace, request);
}

static int watch_modules(void *trace, void *request)
{
	return rubato_arrivals_watch(trace, request);
}

#define BRIDGE_FLAGS (RUBATO_BRIDGE_KEEP_OWNER | RUBATO_BRIDGE_USER_RETURN)
#define MODULES_FLAGS (RUBATO_MODULES_ENABLED | RUBATO_MODULES_LEFT_OUT)

static const struct rubato_request_type trace_requests[] = {
	RUBATO_REQUEST(RUBATO_IOC_ENABLE_BRIDGE, rubato_enable_bridge, enable_bridge,
		       .flags = BRIDGE_FLAGS),
	RUBATO_REQUEST(RUBATO_IOC_ENABLE_PROFILE, rubato_enable_profile, enable_profile),
	RUBATO_REQUEST(RUBATO_IOC_NEXT_BRIDGED, rubato_next_bridged, next_bridged, .answers = true),
	RUBATO_REQUEST(RUBATO_IOC_WATCH_MODULES, rubato_watch_modules, watch_modules,
		       .flags = MODULES_FLAGS, .answers = true),
	{},
};

static u64 features(void)
{
	return RUBATO_FEATURE_BRIDGE;
}

static int change_state(struct rubato_trace *trace, u32 old, u32 new)
{
	rubato_bridge_look(trace);
	return 0;
}

static void stop(struct rubato_trace *trace)
{
	rubato_arrivals_stop(trace);
	rubato_bridge_stop(trace);
}

static void free_trace(struct rubato_trace *trace)
{
	rubato_arrivals_free(trace);
	rubato_bridge_free(trace);
}

const struct rubato_part rubato_bridge_part = {
	.features = features,
	.trace_requests = trace_requests,
	.exit = rubato_reaper_wait,
	.change_state = change_state,
	.stop = stop,
	.free = free_trace,
	.uses_id = rubato_bridge_has,
	.restate = rubato_bridge_look,
	.poll = rubato_arrivals_poll,
	.cpu_moves = rubato_bridge_cpu_moves,
	.cpu_returned = rubato_bridge_cpu_returned,
	.cpu_gone = rubato_bridge_cpu_gone,
};
