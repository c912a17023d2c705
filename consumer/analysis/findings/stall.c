// SPDX-License-Identifier: MIT
/* Which waits are stalls, and how much each matters. docs/report.md gives these rules. */
#include "consumer/analysis/report/analysis.h"

#define INTERRUPT_GAP_NS (200 * US)
#define RECLAIM_GAP_NS (10 * MS)
#define SLOWED_GAP_NS (50 * MS)
#define DISCOUNT 4

void stalls_free(struct stalls *stalls)
{
	for (int kind = 0; stalls && kind < STALL_KINDS; kind++)
		free(stalls->worst[kind]);
	free(stalls);
}

static struct stalls *stalls_of(struct analysis *analysis, struct actor *actor)
{
	if (!actor->stalls && !(actor->stalls = calloc(1, sizeof(*actor->stalls))))
		analysis->report->failed = true;
	return actor->stalls;
}

u64 stall_threshold(const struct analysis *analysis, const struct actor *actor, int prio)
{
	bool keen = analysis->selector.by_task || (prio < PRIO_FAIR && !actor->of_kernel);

	return analysis->threshold_ns ?: keen ? THRESHOLD_KEEN_NS : THRESHOLD_NS;
}

/* Whoever set a trigger on a span has said what is too long. */
void on_trigger(struct analysis *analysis, const struct event *event)
{
	u64 duration = event_number(event, 0);

	if (duration)
		analysis->trigger_ns = MIN(analysis->trigger_ns ?: duration, duration);
}

static bool can_be_victim(const struct analysis *analysis, const struct actor *actor,
			  const struct wait *wait)
{
	const struct cpu *cpu = analysis_cpu(analysis, wait->cpu);

	return analysis->request->findings && actor->selected && !actor_is_idle(actor) &&
	       (analysis->selector.by_task || !actor->of_rubato) && wait->end > analysis->start &&
	       cpu && cpu->selected;
}

/* Takes a stall whose wakers have been followed, and whose score is its length or less. */
static void offer(struct analysis *analysis, struct actor *actor, struct stall *stall)
{
	struct stalls *stalls = stalls_of(analysis, actor);
	struct stall **worst;

	if (!stalls)
		return;
	/* Kernel threads and tasks that are nice mostly do what nobody waits for. */
	if (!analysis->selector.by_task && (actor->of_kernel || stall->wait.prio > PRIO_NORMAL))
		stall->score /= DISCOUNT;
	if (analysis->around) {
		around_offer(analysis, stall);
		return;
	}
	if (stall->score >= stall_threshold(analysis, actor, stall->wait.prio)) {
		stalls->count[stall->kind]++;
		stalls->total[stall->kind] += stall->duration;
	}
	worst = &stalls->worst[stall->kind];
	if (*worst && (*worst)->score >= stall->score)
		return;
	if (!*worst && !(*worst = malloc(sizeof(**worst)))) {
		analysis->report->failed = true;
		return;
	}
	cause_examine_cpu(analysis, stall);
	**worst = *stall;
}

static void begin_stall(struct stall *stall, enum stall_kind kind, const struct actor *actor,
			const struct wait *wait, u64 duration)
{
	*stall = (struct stall){ kind, named(actor), *wait, duration, duration, 1 };
	cause_follow_wakers(stall);
}

/*
 * With no syscall to show it, a wait for a lock looks like a wait for work. It is taken for a stall
 * if another task was busy for nearly all of it, and they are more than a program and its reader.
 */
static bool looks_like_lock(struct analysis *analysis, const struct stall *stall)
{
	const struct cause *cause = &stall->cause;
	const struct actor *victim = stall->victim.actor;

	if (!cause->depth ||
	    (cause->depth < 2 && cause->chain[0].actor->task.pid != victim->task.pid))
		return false;
	if (cause->kind == WAIT_SLEEP && !stall->wait.call &&
	    stall->duration > analysis->doubt.duration)
		analysis->doubt = *stall;
	return cause->kind == WAIT_NONE && cause->ns >= stall->duration / 4 * 3;
}

static void judge_sleep(struct analysis *analysis, struct actor *actor, const struct wait *wait)
{
	u64 duration = wait->end - wait->start;
	struct stall stall;

	/* Without their events, an interrupt's wakeups would seem to come from its victim. */
	if (wait->intent == INTENT_CHOICE || !wait->waker || wait->waker->exit_time ||
	    actor->of_kernel || !(analysis->has[EVENT_IRQ] || analysis->has[EVENT_VECTOR]) ||
	    duration < stall_threshold(analysis, actor, wait->prio))
		return;
	begin_stall(&stall, STALL_ASLEEP, actor, wait, duration);
	stall.score /= DISCOUNT;
	if (analysis->selector.by_task || looks_like_lock(analysis, &stall))
		offer(analysis, actor, &stall);
}

/* Most waits are neither a task's worst nor long enough to count, and need no explaining. */
static bool is_worth_judging(const struct analysis *analysis, const struct actor *actor,
			     enum stall_kind kind, const struct wait *wait, u64 duration)
{
	const struct stall *worst = actor->stalls ? actor->stalls->worst[kind] : NULL;

	return !worst || duration > worst->duration ||
	       duration >= stall_threshold(analysis, actor, wait->prio);
}

static void end_burst(struct analysis *analysis, struct actor *actor, enum stall_kind kind,
		      struct burst *burst)
{
	struct stall stall;

	if (burst->rounds && burst->total >= analysis->notable_ns &&
	    can_be_victim(analysis, actor, &burst->wait) &&
	    is_worth_judging(analysis, actor, kind, &burst->wait, burst->total)) {
		begin_stall(&stall, kind, actor, &burst->wait, burst->total);
		stall.rounds = burst->rounds;
		stall.top_khz = burst->top_khz;
		if (kind == STALL_SLOWED)
			stall.score = (u64)((double)stall.score / (burst->standing ? DISCOUNT : 1) *
					    (1 - (double)burst->wait.khz / burst->top_khz));
		if (kind == STALL_LATE)
			stall.score /= 2;
		offer(analysis, actor, &stall);
	}
	burst->rounds = 0;
}

static void extend_burst(struct burst *burst, const struct wait *wait)
{
	u64 length = wait->end - wait->start;

	if (!burst->rounds++) {
		burst->wait = *wait;
		burst->total = burst->last = burst->lead = length;
		return;
	}
	burst->wait.end = wait->end;
	burst->wait.error = error_sum(burst->wait.error, wait->error);
	burst->total += length;
	burst->last = length;
	/* This finds the interrupt that takes more than half of the time, if one does. */
	if (wait->interrupt == burst->wait.interrupt) {
		burst->lead += length;
	} else if (length <= burst->lead) {
		burst->lead -= length;
	} else {
		burst->lead = length - burst->lead;
		burst->wait.interrupt = wait->interrupt;
	}
}

static bool follows_within(const struct burst *burst, u64 time, u64 gap)
{
	return time <= burst->wait.end + gap;
}

void stall_end_interrupts(struct analysis *analysis, struct cpu *cpu)
{
	if (cpu->current)
		end_burst(analysis, cpu->current, STALL_INTERRUPTED, &cpu->burst);
	cpu->burst.rounds = 0;
}

void stall_judge_interrupt(struct analysis *analysis, struct cpu *cpu, const struct wait *wait)
{
	struct burst *burst = &cpu->burst;

	if (burst->rounds &&
	    !follows_within(burst, wait->start, MIN(burst->last, INTERRUPT_GAP_NS)))
		stall_end_interrupts(analysis, cpu);
	extend_burst(burst, wait);
}

void stall_judge_late(struct analysis *analysis, struct cpu *cpu, struct actor *actor)
{
	struct burst burst = cpu->burst;

	/* The interrupt that wakes it was pending when the others ended. */
	if (!follows_within(&burst, cpu->open[0].start, MIN(burst.last, INTERRUPT_GAP_NS)))
		return;
	burst.wait.prio = actor->prio;
	end_burst(analysis, actor, STALL_LATE, &burst);
}

void stall_judge_reclaim(struct analysis *analysis, struct actor *actor, const struct wait *wait)
{
	struct stalls *stalls = stalls_of(analysis, actor);

	/* It is what kswapd and kcompactd are for. */
	if (!stalls || actor->of_kernel)
		return;
	if (!follows_within(&stalls->reclaim, wait->start, RECLAIM_GAP_NS))
		end_burst(analysis, actor, STALL_RECLAIM, &stalls->reclaim);
	extend_burst(&stalls->reclaim, wait);
}

void stall_judge_slowed(struct analysis *analysis, struct cpu *cpu, u64 start, u64 end)
{
	struct actor *actor = cpu->current;
	struct stalls *stalls = stalls_of(analysis, actor);
	struct wait wait = { .start = start,
			     .end = end,
			     .kind = WAIT_NONE,
			     .prio = MAX(actor->prio, PRIO_NORMAL),
			     .cpu = cpu->number,
			     .khz = cpu->limit_khz };
	struct burst *burst;

	if (!stalls)
		return;
	burst = &stalls->slowed;
	if (burst->wait.khz != wait.khz ||
	    !follows_within(burst, start, MIN(burst->total + MS, SLOWED_GAP_NS)))
		end_burst(analysis, actor, STALL_SLOWED, burst);
	extend_burst(burst, &wait);
	burst->top_khz = cpu->top_khz;
	burst->standing = !cpu->limit_moved;
}

void stall_end_call(struct analysis *analysis, struct actor *actor)
{
	end_burst(analysis, actor, STALL_BLOCKED, &actor->stalls->requests);
}

/* A long fsync or read is one stall, although each of its requests may be quick. */
static void extend_requests(struct analysis *analysis, struct actor *actor, const struct wait *wait)
{
	struct stalls *stalls = stalls_of(analysis, actor);
	struct burst *burst;
	u64 longest;

	if (!stalls)
		return;
	burst = &stalls->requests;
	if (burst->wait.start < actor->call.start)
		stall_end_call(analysis, actor);
	longest = burst->rounds ? burst->lead : 0;
	if (wait->end - wait->start > longest)
		burst->wait.request = wait->request;
	extend_burst(burst, wait);
	burst->lead = MAX(longest, burst->last);
}

void stall_end_bursts(struct analysis *analysis, struct actor *actor)
{
	if (!actor->stalls)
		return;
	stall_end_call(analysis, actor);
	end_burst(analysis, actor, STALL_RECLAIM, &actor->stalls->reclaim);
	end_burst(analysis, actor, STALL_SLOWED, &actor->stalls->slowed);
}

void stall_judge(struct analysis *analysis, struct actor *actor, const struct wait *wait)
{
	u64 duration = wait->end - wait->start;
	enum stall_kind kind;
	struct stall stall;

	if (actor->reclaim_depth || !can_be_victim(analysis, actor, wait))
		return;
	if (wait->kind == WAIT_DISK && wait->call) {
		extend_requests(analysis, actor, wait);
		return;
	}
	if (duration < analysis->notable_ns)
		return;
	if (wait->kind == WAIT_RUNNABLE) {
		kind = STALL_RUNNABLE;
	} else if (wait->uninterruptible || (wait->kind == WAIT_DISK && !actor->of_kernel)) {
		kind = STALL_BLOCKED;
	} else if (wait->intent == INTENT_LOCK) {
		kind = STALL_LOCK;
	} else {
		judge_sleep(analysis, actor, wait);
		return;
	}
	if (!is_worth_judging(analysis, actor, kind, wait, duration))
		return;
	begin_stall(&stall, kind, actor, wait, duration);
	offer(analysis, actor, &stall);
}
