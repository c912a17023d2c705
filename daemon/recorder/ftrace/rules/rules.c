// SPDX-License-Identifier: MIT
#include "daemon/recorder/ftrace/rules.h"

#include "daemon/recorder/ftrace/estate.h"
#include "daemon/recorder/ftrace/rules/ruler.h"
#include "daemon/recorder/ftrace/rules/triggers.h"
#include "daemon/recorder/ftrace/rules/waits.h"

#define SAMPLE_STACK_SIZE (16 << 10)

int ftrace_rules_follow(struct recorder *recorder, pid_t pid)
{
	struct ftrace *ftrace = ftrace_of(recorder);
	FTRACE_LOCKED(ftrace);
	struct ruler *ruler = ruler_get(ftrace);
	int ret = 0;

	if (!ruler)
		return -ENOMEM;
	if (pid <= 0)
		return -ESRCH;
	/* In the estate, since no later owner could tell which processes these had started. */
	if (!ruler->tasks.followed)
		ret = estate_map(ftrace->estate, "followed", FOLLOWED_SIZE,
				 (void **)&ruler->tasks.followed);
	if (ret)
		return ret;
	return selected_follow(&ruler->tasks,
			       ftrace_task(ftrace, 0, pid, clock_ns(CLOCK_BOOTTIME))->record.pid);
}

static int start_triggers(struct ruler *ruler)
{
	if (ruler->ftrace->ledger->trace.mode != RUBATO_MODE_OVERWRITE)
		return -EOPNOTSUPP;
	if (!ruler->triggers)
		ruler->triggers = triggers_new(ruler->ftrace);
	return ruler->triggers ? ruler_start_timer(ruler) : -ENOMEM;
}

int ftrace_rules_add(struct recorder *recorder, const struct rubato_add_rule *request)
{
	struct ftrace *ftrace = ftrace_of(recorder);
	FTRACE_LOCKED(ftrace);
	struct ruler *ruler = ruler_get(ftrace);
	struct rule **place;
	int ret;

	if (!ruler)
		return -ENOMEM;
	if (request->id >= RUBATO_RULE_IDS)
		return -EINVAL;
	if (request->action == RUBATO_ACTION_SELECT) {
		place = &ruler->tasks.rule;
	} else if (request->action == RUBATO_ACTION_FILTER) {
		place = &ruler->rules[request->id].filter;
	} else {
		ret = start_triggers(ruler);
		if (ret)
			return ret;
		for (place = &ruler->rules[request->id].watch; *place;)
			place = &(*place)->next;
	}
	if (*place)
		return -EEXIST;
	*place = rule_new(request);
	return *place ? 0 : -ENOMEM;
}

int ftrace_rules_arm(struct recorder *recorder, u64 not_before, u32 keep, bool at_oops)
{
	struct ftrace *ftrace = ftrace_of(recorder);
	FTRACE_LOCKED(ftrace);
	struct ruler *ruler = ruler_get(ftrace);
	int ret = ruler ? start_triggers(ruler) : -ENOMEM;

	if (ret)
		return ret;
	if (at_oops)
		return -EOPNOTSUPP;
	if (ftrace->state == RUBATO_STATE_STOPPED)
		return -EBUSY;
	triggers_rearm(ruler->triggers, not_before, keep);
	return 0;
}

int ftrace_rules_fire(struct recorder *recorder, u8 trigger, u32 id, u64 duration_ns)
{
	struct ftrace *ftrace = ftrace_of(recorder);
	FTRACE_LOCKED(ftrace);
	const struct ruler *ruler = (const struct ruler *)ftrace->hook;
	struct packed_event cause = { 0 };
	const struct lane *lane;

	if (!ruler || !ruler->triggers)
		return -EINVAL;
	if (ftrace->state != RUBATO_STATE_RUNNING)
		return 0;
	lane = ftrace_stamp_own(ftrace, &cause);
	if (!lane)
		return -ENXIO;
	triggers_fire(ruler->triggers, (struct rubato_trigger){ trigger, id, duration_ns },
		      &(struct subject){ .cpu = lane->cpu, .event = &cause });
	return 0;
}

static int enable_samples(struct ruler *ruler, u32 id, u32 hz)
{
	ruler->sample_id = id;
	ruler->samples = ruler_new_tap(ruler, PERF_TIMER, SAMPLE_STACK_SIZE,
				       &ruler->ftrace->ledger->cpus);
	return ruler->samples ? tap_add(ruler->samples, hz, NULL) : -ENOMEM;
}

int ftrace_rules_enable(struct ftrace *ftrace, const struct event_request *request)
{
	struct ruler *ruler = ruler_get(ftrace);

	if (!ruler)
		return -ENOMEM;
	if (request->id >= RUBATO_RULE_IDS)
		return -EINVAL;
	if (request->kind == REQUEST_SAMPLES)
		return enable_samples(ruler, request->id, request->samples_hz);
	return waits_new(ruler, request->id, &request->waits, &ruler->waits);
}

int ftrace_rules_triggers(struct recorder *recorder, struct rubato_trigger_status *status)
{
	struct ftrace *ftrace = ftrace_of(recorder);
	FTRACE_LOCKED(ftrace);

	*status = triggers_report(ftrace->hook ? ruler_of(ftrace)->triggers : NULL);
	return 0;
}

int ftrace_rules_enable_origins(struct recorder *recorder)
{
	struct ftrace *ftrace = ftrace_of(recorder);
	FTRACE_LOCKED(ftrace);
	struct ruler *ruler = ruler_get(ftrace);

	if (!ruler)
		return -ENOMEM;
	ruler->maker.has_origins = true;
	return 0;
}

int ftrace_rules_open_copies(struct recorder *recorder, u32 queue_size)
{
	struct ftrace *ftrace = ftrace_of(recorder);
	FTRACE_LOCKED(ftrace);
	struct ruler *ruler = ruler_get(ftrace);

	return ruler ? stack_maker_open_queue(&ruler->maker, queue_size) : -ENOMEM;
}

/* Perf has made its copy before anyone could tell that the stack is known. */
int ftrace_rules_know_stack(struct recorder *recorder, const struct rubato_know_stack *stack)
{
	return -EOPNOTSUPP;
}

int ftrace_rules_sweep_waits(struct recorder *recorder, struct rubato_sweep_waits *sweep)
{
	struct ruler *ruler = ruler_of(ftrace_of(recorder));

	return ruler && ruler->waits ? waits_sweep_tasks(ruler->waits, sweep) : -ENOENT;
}
