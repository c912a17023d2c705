// SPDX-License-Identifier: MIT
/* Who runs on each CPU, and who waits. */
#include "consumer/model/descriptors.h"

/* In sched_switch's prev_state. */
#define STATE_ASLEEP 0xff
#define STATE_INTERRUPTIBLE 0x01
#define STATE_UNINTERRUPTIBLE 0x02
#define STATE_DEAD 0x30

/* A wakeup that comes later than this after a block request's completion is not its doing. */
#define COMPLETION_NS (5 * MS)

void sched_cut_slice(struct analysis *analysis, struct cpu *cpu, u64 time)
{
	struct slice *slice = &cpu->slice;

	if (cpu->current && time > slice->start && analysis->request->findings) {
		if (!cpu->slices && !(cpu->slices = calloc(SLICES, sizeof(*slice)))) {
			analysis->report->failed = true;
			return;
		}
		slice->end = time;
		slice->actor = cpu->current;
		slice->prio = cpu->current->prio;
		cpu->slices[cpu->slice_count++ % SLICES] = *slice;
	}
	*slice = (struct slice){ .start = MAX(time, slice->start) };
}

static void leave_cpu(struct analysis *analysis, struct cpu *cpu, u64 time, u64 error)
{
	cpu_account(analysis, cpu, time, error);
	sched_cut_slice(analysis, cpu, time);
	if (cpu->burst.rounds)
		stall_end_interrupts(analysis, cpu);
	analysis->left_out[VIEW_irq] += cpu->depth;
	cpu->depth = 0;
	cpu->completed_time = 0;
}

void sched_drop_cpu(struct analysis *analysis, struct cpu *cpu, u64 time)
{
	leave_cpu(analysis, cpu, time, 0);
	analysis->left_out[VIEW_idle] += cpu->idle_since && time < analysis->end;
	if (cpu->current && cpu->current->state == ACTOR_RUNNING)
		cpu->current->state = ACTOR_UNKNOWN;
	cpu->current = NULL;
	cpu->idle_since = 0;
	cpu->idle_exit.pending = false;
}

struct actor *sched_adopt(struct analysis *analysis, struct cpu *cpu, const struct task *task)
{
	struct actor *actor = task->tid ? actor_get(analysis, task) : &cpu->idle;

	if (actor == &cpu->idle && !actor_is_named(actor, task))
		actor_name(analysis, actor, task);
	if (actor == cpu->current || !actor)
		return actor;
	/* With no switch since, it has been running for as long as the CPU's events are whole. */
	cpu->current = actor;
	if (!analysis->has[EVENT_SWITCH] || actor == &cpu->idle)
		return actor;
	if (actor->state == ACTOR_WAITING && actor->wait.start < analysis->whole_since)
		analysis->left_out[VIEW_offcpu]++;
	actor->state = ACTOR_RUNNING;
	past_forget(actor, cpu->since);
	return actor;
}

static struct wait *begin_wait(struct actor *actor, enum wait_kind kind, const struct event *event)
{
	actor->state = ACTOR_WAITING;
	actor->wait = (struct wait){ .start = event->time,
				     .error = event->error,
				     .kind = kind,
				     .prio = actor->prio,
				     .cpu = event->cpu->number };
	if (actor->call.call) {
		actor->wait.call = actor->call.call->name;
		actor->wait.file = actor->call.file;
		actor->wait.intent = actor->call.intent;
	}
	return &actor->wait;
}

/* Of a runnable task's queues, only the one where it stays longest is looked into. */
static void leave_queue(struct actor *actor, u64 time)
{
	struct wait *wait = &actor->wait;

	if (time - actor->queued_since >= wait->queued.end - wait->queued.start) {
		wait->preempted = !wait->woken && actor->queued_since == wait->start;
		wait->cpu = actor->queue;
		wait->queued.start = actor->queued_since;
		wait->queued.end = time;
	}
	actor->queued_since = time;
}

static void begin_runnable(struct actor *actor, const struct event *event, u32 queue)
{
	begin_wait(actor, WAIT_RUNNABLE, event);
	actor->queue = queue;
	actor->queued_since = event->time;
}

/* Returns whether the wait is whole. */
static bool end_wait(struct analysis *analysis, struct actor *actor, u64 time, u64 error)
{
	struct wait *wait = &actor->wait;
	const struct cpu *cpu;

	/* The call that it was last seen to enter may have ended since. */
	if (actor->call.start < analysis->whole_since) {
		wait->call = NULL;
		wait->file = NULL;
		wait->intent = wait->intent == INTENT_LOCK ? INTENT_UNSURE : wait->intent;
	}
	if (crosses_gap(analysis, wait->start, time)) {
		analysis->left_out[VIEW_offcpu] += time > analysis->start;
		analysis->left_out[VIEW_wakeup] += time > analysis->start && wait->woken;
		past_forget(actor, time);
		return false;
	}
	wait->end = time;
	wait->error = error_sum(wait->error, error);
	if (wait->kind == WAIT_RUNNABLE)
		leave_queue(actor, time);
	cpu = analysis_cpu(analysis, wait->cpu);
	wait->khz = cpu ? cpu->khz : 0;
	past_note(analysis, actor, wait);
	offcpu_account(analysis, actor, wait);
	if (time - wait->start >= analysis->notable_ns || wait->kind == WAIT_DISK)
		stall_judge(analysis, actor, wait);
	return true;
}

static void switch_out(struct actor *actor, const struct event *event, u32 state)
{
	struct wait *wait;

	if (state & STATE_DEAD) {
		actor->state = ACTOR_UNKNOWN;
	} else if (!(state & STATE_ASLEEP)) {
		begin_runnable(actor, event, event->cpu->number);
	} else {
		wait = begin_wait(actor, state & STATE_UNINTERRUPTIBLE ? WAIT_BLOCKED : WAIT_SLEEP,
				  event);
		wait->uninterruptible = wait->kind == WAIT_BLOCKED;
		if (!(state & (STATE_INTERRUPTIBLE | STATE_UNINTERRUPTIBLE)))
			wait->intent = INTENT_CHOICE;
	}
}

static void switch_in(struct analysis *analysis, struct actor *actor, const struct event *event)
{
	if (actor->state != ACTOR_WAITING) {
		past_forget(actor, event->time);
	} else {
		/* Only sched_wakeup and sched_migrate_task would have told of a move. */
		if (!actor->queue_is_sure && actor->wait.woken)
			actor->queue = event->cpu->number;
		if (end_wait(analysis, actor, event->time, event->error) && actor->wait.woken)
			wakeup_account(analysis, actor, event);
	}
	actor->state = ACTOR_RUNNING;
}

void on_switch(struct analysis *analysis, const struct event *event)
{
	s32 next_tid = (s32)event_number(event, 2);
	struct cpu *cpu = event->cpu;
	struct actor *previous = event->actor;
	struct actor *next = next_tid ? actor_by_tid(analysis, event->item->tasks, next_tid) :
					&cpu->idle;
	bool counts = cpu->selected && event->time >= analysis->start;
	u32 state = event_number(event, 1);

	if (previous)
		previous->prio = (s16)event_number(event, 0);
	leave_cpu(analysis, cpu, event->time, event->error);
	cpu->switches += counts;
	cpu->current = next;
	if (previous && previous != &cpu->idle) {
		previous->switches += counts && previous->selected;
		previous->preemptions += counts && previous->selected && !(state & STATE_ASLEEP);
		switch_out(previous, event, state);
	}
	if (!next || next == &cpu->idle)
		return;
	next->prio = (s16)event_number(event, 3);
	if (cpu->idle_exit.pending)
		idle_account_exit(analysis, cpu, next, event->time);
	switch_in(analysis, next, event);
}

static bool ended_by_request(const struct cpu *cpu, const struct actor *actor, u64 time)
{
	const struct actor *issuer = cpu->completed.issuer;

	if (!cpu->completed_time || cpu->completed_depth != cpu->depth ||
	    time - cpu->completed_time > COMPLETION_NS)
		return false;
	return actor->wait.uninterruptible || actor->of_kernel ||
	       (issuer && issuer->task.pid == actor->task.pid && actor->wait.start <= time &&
		time - actor->wait.start < 2 * cpu->completed.duration);
}

static void note_waker(struct actor *actor, const struct event *event)
{
	const struct cpu *cpu = event->cpu;
	struct wait *wait = &actor->wait;

	if (cpu->depth)
		wait->interrupt = cpu->open[cpu->depth - 1].interrupt;
	else if (event->actor && !actor_is_idle(event->actor) && event->actor != actor)
		wait->waker = event->actor;
	if (ended_by_request(cpu, actor, event->time)) {
		wait->kind = WAIT_DISK;
		wait->request = cpu->completed;
	}
}

static void end_sleep(struct analysis *analysis, struct actor *actor, const struct event *event)
{
	if (actor->state == ACTOR_WAITING) {
		note_waker(actor, event);
		if (end_wait(analysis, actor, event->time, event->error))
			return;
	}
	/* It has slept for as long as anything is known, which is enough to follow a chain. */
	begin_wait(actor, WAIT_SLEEP, event)->end = event->time;
	actor->wait.start = MIN(analysis->whole_since, event->time);
	note_waker(actor, event);
	past_forget(actor, actor->wait.start);
	past_note(analysis, actor, &actor->wait);
}

static void move_to_queue(struct analysis *analysis, struct actor *actor, u64 number, u64 time)
{
	const struct cpu *cpu = analysis_cpu(analysis, number);

	if (!cpu || !cpu->traced) {
		actor->state = ACTOR_UNKNOWN;
	} else if (number != actor->queue) {
		leave_queue(actor, time);
		actor->queue = number;
	}
	actor->queue_is_sure = true;
}

static bool is_runnable(const struct actor *actor)
{
	return actor->state == ACTOR_WAITING && actor->wait.kind == WAIT_RUNNABLE;
}

void on_wake(struct analysis *analysis, const struct event *event)
{
	struct actor *actor = actor_by_tid(analysis, event->item->tasks,
					   (s32)event_number(event, 0));
	enum wake_variant variant = event->binding->variant;
	u32 target = event_number(event, 2);
	struct cpu *cpu = event->cpu;
	const struct interrupt *interrupt;
	struct actor *waker;

	/* One that is woken while it still runs never waits. */
	if (!actor || actor->state == ACTOR_RUNNING || !analysis->has[EVENT_SWITCH])
		return;
	actor->prio = (s16)event_number(event, 1);
	if (!is_runnable(actor) || actor->wait.start < analysis->whole_since) {
		if (variant == WAKE_NEW) {
			past_forget(actor, event->time);
			actor->wait = (struct wait){ .waker = event->actor };
		} else {
			end_sleep(analysis, actor, event);
		}
		waker = actor->wait.waker;
		interrupt = actor->wait.interrupt;
		begin_runnable(actor, event, target);
		actor->wait.woken = true;
		actor->wait.waker = waker;
		actor->wait.interrupt = interrupt;
		actor->wake_chosen = event->chosen;
		actor->queue_is_sure = false;
		if (cpu->depth && cpu->current == &cpu->idle) {
			cpu->idle_exit.woken = cpu->idle_exit.woken ?: actor;
			if (cpu->burst.rounds)
				stall_judge_late(analysis, cpu, actor);
		}
	}
	if (variant != WAKE_BEGUN)
		move_to_queue(analysis, actor, target, event->time);
}

void on_migrate(struct analysis *analysis, const struct event *event)
{
	struct actor *actor = actor_by_tid(analysis, event->item->tasks,
					   (s32)event_number(event, 0));

	if (actor && is_runnable(actor))
		move_to_queue(analysis, actor, event_number(event, 1), event->time);
}

void on_fork(struct analysis *analysis, const struct event *event)
{
	struct actor *child = actor_by_tid(analysis, event->item->tasks,
					   (s32)event_number(event, 0));

	if (!child || !event->actor)
		return;
	child->creator = event->actor;
	process_fork(analysis, event->actor, child, event->time);
}

void on_task_exit(struct analysis *analysis, const struct event *event)
{
	if (event->actor)
		event->actor->exit_time = event->actor->exit_time ?: event->time;
}

void on_reclaim_begin(struct analysis *analysis, const struct event *event)
{
	struct actor *actor = event->actor;

	if (actor && !actor_is_idle(actor) && !actor->reclaim_depth++)
		actor->reclaim = (struct wait){ .start = event->time,
						.error = event->error,
						.kind = WAIT_RECLAIM,
						.reclaim = event->binding->variant,
						.prio = actor->prio,
						.cpu = event->cpu->number,
						.khz = event->cpu->khz };
}

void on_reclaim_end(struct analysis *analysis, const struct event *event)
{
	struct actor *actor = event->actor;

	if (!actor || !actor->reclaim_depth || --actor->reclaim_depth ||
	    crosses_gap(analysis, actor->reclaim.start, event->time))
		return;
	actor->reclaim.end = event->time;
	actor->reclaim.error = error_sum(actor->reclaim.error, event->error);
	past_note(analysis, actor, &actor->reclaim);
	stall_judge_reclaim(analysis, actor, &actor->reclaim);
}

/* A snapshot's CPUs end at different moments, and a wait is known only as far as they all go. */
void sched_finish(struct analysis *analysis)
{
	u64 covered = analysis->end = MIN(analysis->end, analysis->paused_since ?: UINT64_MAX);
	struct actor *actor;
	struct cpu *cpu;

	for_each_cpu(cpu, analysis) {
		u64 end = MIN(cpu->end, analysis->end);

		if (cpu->traced && !cpu->offline)
			covered = MIN(covered, end);
		idle_account_state(analysis, cpu, end, 0);
		cpu->depth = 0;
		sched_drop_cpu(analysis, cpu, end);
		frequency_account(analysis, cpu, analysis->end);
	}
	map_for_each(actor, &analysis->actors) {
		if (actor->state == ACTOR_WAITING && actor->wait.start < covered &&
		    analysis->has[EVENT_WAKE] && !analysis->some_untraced) {
			actor->wait.unfinished = true;
			actor->queued_since = MIN(actor->queued_since, covered);
			end_wait(analysis, actor, covered, 0);
		}
		stall_end_bursts(analysis, actor);
	}
}
