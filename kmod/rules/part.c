// SPDX-License-Identifier: GPL-2.0-only
/* Filters, stacks and triggers as a part of the module. */
#include "kmod/core/part.h"
#include "kmod/rules/follow.h"
#include "kmod/rules/known_stacks.h"
#include "kmod/rules/stack_copies.h"
#include "kmod/rules/trigger.h"
#include "kmod/rules/waits.h"

static int name_address(void *unused, void *request)
{
	return rubato_stack_name_address(request);
}

static const struct rubato_request_type module_requests[] = {
	RUBATO_REQUEST(RUBATO_IOC_NAME_ADDRESS, rubato_name_address, name_address),
	{},
};

static int add_rule(void *trace, void *request)
{
	return rubato_rule_add(trace, request);
}

static int follow(void *trace, void *request)
{
	const struct rubato_follow *follow = request;

	return follow->reserved ? -E2BIG : rubato_follow(trace, follow->pid);
}

static int arm(void *trace, void *request)
{
	const struct rubato_arm *arm = request;

	return arm->reserved ? -E2BIG : rubato_trigger_arm(trace, arm);
}

static int fire(void *trace, void *request)
{
	return rubato_trigger_request(trace, request);
}

static int trigger_status(void *trace, void *request)
{
	return rubato_trigger_status(trace, request);
}

static int enable_origins(void *trace, void *request)
{
	return rubato_stacks_enable_origins(trace);
}

#ifdef RUBATO_HAS_UNWIND
static int open_copies(void *trace, void *request)
{
	const struct rubato_open_copies *open = request;

	return open->reserved ? -E2BIG : rubato_copies_open(trace, open->queue_size);
}

static int know_stack(void *trace, void *request)
{
	return rubato_known_add(trace, request);
}

static int enable_waits(void *trace, void *request)
{
	return rubato_waits_enable(trace, request);
}

static int sweep_waits(void *trace, void *request)
{
	return rubato_waits_sweep(trace, request);
}
#endif

#define RULE_FLAGS (RUBATO_RULE_SELECTED_ONLY | RUBATO_RULE_STACKS | RUBATO_RULE_KEEP_EARLIER)

static const struct rubato_request_type trace_requests[] = {
	RUBATO_REQUEST(RUBATO_IOC_ADD_RULE, rubato_add_rule, add_rule, .flags = RULE_FLAGS),
	RUBATO_REQUEST(RUBATO_IOC_FOLLOW, rubato_follow, follow),
	RUBATO_REQUEST(RUBATO_IOC_ENABLE_ORIGINS, rubato_request, enable_origins),
#ifdef RUBATO_HAS_UNWIND
	RUBATO_REQUEST(RUBATO_IOC_OPEN_COPIES, rubato_open_copies, open_copies),
	RUBATO_REQUEST(RUBATO_IOC_KNOW_STACK, rubato_know_stack, know_stack,
		       .flags = RUBATO_KNOWN_FRAME_POINTER | RUBATO_KNOWN_LINK),
	RUBATO_REQUEST(RUBATO_IOC_ENABLE_WAITS, rubato_enable_waits, enable_waits,
		       .flags = RUBATO_WAITS_OFFCPU | RUBATO_WAITS_BLOCKED | RUBATO_WAITS_RUNNABLE),
	RUBATO_REQUEST(RUBATO_IOC_SWEEP_WAITS, rubato_sweep_waits, sweep_waits, .answers = true),
#endif
	RUBATO_REQUEST(RUBATO_IOC_ARM, rubato_arm, arm, .flags = RUBATO_ARM_OOPS),
	RUBATO_REQUEST(RUBATO_IOC_FIRE, rubato_fire, fire),
	RUBATO_REQUEST(RUBATO_IOC_TRIGGER_STATUS, rubato_trigger_status, trigger_status,
		       .answers = true),
	{},
};

static u64 features(void)
{
	u64 features = RUBATO_FEATURE_RULES | RUBATO_FEATURE_ORIGINS;

#ifdef RUBATO_HAS_UNWIND
	features |= RUBATO_FEATURE_WAITS;
#endif
	return features;
}

static int change_state(struct rubato_trace *trace, u32 old, u32 new)
{
	if (old == RUBATO_STATE_PAUSED)
		rubato_triggers_forget(trace);
	return 0;
}

static void catch_up(struct rubato_trace *trace)
{
	rubato_triggers_wake(trace);
	rubato_copies_catch_up(trace);
}

static void resumed(struct rubato_trace *trace)
{
	rubato_triggers_forget(trace);
	rubato_waits_resumed(trace);
}

static void stop(struct rubato_trace *trace)
{
	rubato_waits_stop(trace);
	rubato_triggers_stop(trace);
	rubato_follow_stop(trace);
}

static void free_trace(struct rubato_trace *trace)
{
	/* First, since an interrupt of its own may still be using the rest. */
	rubato_waits_free(trace);
	rubato_triggers_free(trace);
	rubato_follow_free(trace);
	rubato_rules_free(trace);
	rubato_stacks_free(trace);
}

const struct rubato_part rubato_rules_part = {
	.features = features,
	.module_requests = module_requests,
	.trace_requests = trace_requests,
	.change_state = change_state,
	.stop = stop,
	.free = free_trace,
	.uses_id = rubato_waits_use_id,
	.poll = rubato_triggers_poll,
	.catch_up = catch_up,
	.cpu_returned = rubato_copies_cpu_returned,
	.resumed = resumed,
};
