// SPDX-License-Identifier: MIT
/* What lay behind a stall: back along its wakers, and then what had the CPU. */
#include "consumer/analysis/report/analysis.h"
#include "consumer/read/trace/cgroups.h"

#define BLOCKERS_MAX 64
/* The fair scheduler lets no task keep a CPU from its equal for this long. */
#define UNFAIR_NS (25 * MS)

static bool is_in_chain(const struct stall *stall, const struct actor *actor)
{
	for (u32 i = 0; i < stall->cause.depth; i++)
		if (stall->cause.chain[i].actor == actor)
			return true;
	return actor == stall->victim.actor;
}

/* A task waited for its waker, so it waited for whatever took most of the waker's time meanwhile. */
void cause_follow_wakers(struct stall *stall)
{
	struct cause *cause = &stall->cause;
	struct activity activity = { stall->wait.kind, stall->duration, &stall->wait };
	u64 start = stall->wait.start, end = stall->wait.end;

	while (activity.wait && activity.kind <= WAIT_BLOCKED && activity.wait->waker &&
	       cause->depth < CHAIN_MAX && !is_in_chain(stall, activity.wait->waker)) {
		const struct actor *waker = activity.wait->waker;

		start = MAX(start, activity.wait->start);
		end = MIN(end, activity.wait->end);
		cause->chain[cause->depth++] = named(waker);
		activity = past_main_activity(waker, start, end);
	}
	cause->kind = activity.kind;
	cause->ns = activity.ns;
	cause->has_wait = activity.wait;
	if (activity.wait)
		cause->wait = *activity.wait;
}

struct share {
	const void *owner; /* a task or an interrupt */
	const struct slice *slice;
	u64 ns;
};

struct shares {
	struct share items[BLOCKERS_MAX];
	u32 count;
	u64 total;
};

/* Once it is full, a newcomer can only take the place of the smallest. */
static void add_share(struct shares *shares, const void *owner, const struct slice *slice, u64 ns)
{
	struct share *least = shares->items;

	shares->total += ns;
	for (struct share *share = shares->items; share < shares->items + shares->count; share++) {
		if (share->owner == owner) {
			share->ns += ns;
			return;
		}
		least = share->ns < least->ns ? share : least;
	}
	if (ns && shares->count < BLOCKERS_MAX)
		shares->items[shares->count++] = (struct share){ owner, slice, ns };
	else if (ns > least->ns)
		*least = (struct share){ owner, slice, ns };
}

static const struct share *largest(const struct shares *shares)
{
	const struct share *found = shares->items;

	for (u32 i = 1; i < shares->count; i++)
		if (shares->items[i].ns > found->ns)
			found = &shares->items[i];
	return found;
}

/* Returns the idle time. */
static u64 divide_time(const struct cpu *cpu, const struct wait *wait, struct shares *tasks,
		       struct shares *interrupts)
{
	u64 oldest = cpu->slice_count - MIN(cpu->slice_count, SLICES), idle = 0;

	for (u64 at = cpu->slice_count; at > oldest; at--) {
		const struct slice *slice = &cpu->slices[(at - 1) % SLICES];
		u64 inside = overlap(slice->start, slice->end, wait->queued.start,
				     wait->queued.end);
		u64 stolen = (u64)((double)slice->stolen * (double)inside /
				   (double)(slice->end - slice->start));

		if (slice->end <= wait->queued.start)
			break;
		stolen = MIN(stolen, inside);
		add_share(interrupts, slice->interrupt, slice, stolen);
		if (actor_is_idle(slice->actor))
			idle += inside - stolen;
		else
			add_share(tasks, slice->actor, slice, inside - stolen);
	}
	return idle;
}

/*
 * The kernel has no event for a throttled task, but leaves signs. It idles a CPU in place of a
 * task that can run for no other reason; and it lets one fair task pass another over for long.
 */
static void look_for_quota(struct analysis *analysis, struct cause *cause,
			   const struct actor *waiter, u64 idle)
{
	const char *cgroup = cgroups_path(analysis->trace->cgroups, &waiter->task);
	const struct actor *blocker = cause->blocker.actor;
	bool idled = idle && idle >= cause->examined_ns / 4, passed_over;

	if (cause->wait.prio < PRIO_FAIR) {
		passed_over = blocker && cause->blocker_prio >= PRIO_FAIR &&
			      cause->hindered_ns >= UNFAIR_NS;
		if (cause->wait.preempted && (idled || passed_over))
			cause->hindrance = HINDRANCE_REAL_TIME_LIMIT;
		return;
	}
	passed_over = blocker && !blocker->of_kernel && cause->blocker_prio >= cause->wait.prio &&
		      cause->hindered_ns >= UNFAIR_NS &&
		      blocker->task.cgroup != waiter->task.cgroup;
	cause->cgroup = strlen(cgroup) > 1 ? analysis_text(analysis, cgroup) : NULL;
	cause->quota = system_quota(&analysis->system, cgroup);
	if ((idled && cause->wait.preempted) || (cause->quota && (idled || passed_over)))
		cause->hindrance = HINDRANCE_QUOTA;
	else
		cause->may_be_quota = cause->cgroup && (idled || passed_over);
}

void cause_examine_cpu(struct analysis *analysis, struct stall *stall)
{
	struct cause *cause = &stall->cause;
	struct cpu *cpu = analysis_cpu(analysis, cause->wait.cpu);
	struct shares tasks = { 0 }, interrupts = { 0 };
	const struct share *task;
	u64 idle;

	if (cause->kind != WAIT_RUNNABLE || !cause->has_wait || !cpu)
		return;
	/* The task may have moved on from a CPU whose slice is still in progress. */
	sched_cut_slice(analysis, cpu, cause->wait.queued.end);
	idle = divide_time(cpu, &cause->wait, &tasks, &interrupts);
	cause->examined_ns = idle + tasks.total + interrupts.total;
	cause->partly_examined = cause->examined_ns <
				 (cause->wait.queued.end - cause->wait.queued.start) / 10 * 9;
	if (!cause->examined_ns)
		return;
	if (interrupts.total > MAX(idle, tasks.total)) {
		cause->hindrance = HINDRANCE_INTERRUPT;
		cause->interrupt = largest(&interrupts)->owner;
		cause->hindered_ns = largest(&interrupts)->ns;
		return;
	}
	cause->hindrance = HINDRANCE_IDLE;
	cause->hindered_ns = idle;
	if (tasks.total >= idle) {
		task = largest(&tasks);
		cause->hindrance = HINDRANCE_TASK;
		cause->blocker = named(task->owner);
		cause->blocker_prio = task->slice->prio;
		cause->hindered_ns = task->ns;
		cause->blockers = tasks.count;
	}
	look_for_quota(analysis, cause,
		       cause->depth ? cause->chain[cause->depth - 1].actor : stall->victim.actor,
		       idle);
}
