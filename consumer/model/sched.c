// SPDX-License-Identifier: MIT
/* Who waits, and for what: the scheduler's events. */
#include "common/payload.h"
#include "consumer/model/absences.h"
#include "consumer/model/parts.h"

/* In sched_switch's prev_state. */
#define STATE_ASLEEP 0xff
#define STATE_INTERRUPTIBLE 0x01
#define STATE_UNINTERRUPTIBLE 0x02
#define STATE_STOPPED 0x04
#define STATE_TRACED 0x08
#define STATE_DEAD 0x30

#define KSOFTIRQD "ksoftirqd/"

struct task_switch {
	s64 prev_prio;
	s64 prev_state;
	s64 next_pid;
	s64 next_prio;
};

struct wake {
	s64 pid;
	s64 prio;
	s64 target_cpu;
	s64 waker_context;
};

struct migration {
	s64 pid;
	s64 dest_cpu;
};

static const struct event_field switch_fields[] = {
	NUMBER_FIELD(task_switch, prev_prio),
	NUMBER_FIELD(task_switch, prev_state),
	NUMBER_FIELD(task_switch, next_pid),
	NUMBER_FIELD(task_switch, next_prio),
	{ 0 },
};
static const struct event_field wake_fields[] = {
	NUMBER_FIELD(wake, pid),
	NUMBER_FIELD(wake, prio),
	NUMBER_FIELD(wake, target_cpu),
	OPTIONAL_FIELD(wake, waker_context),
	{ 0 },
};
static const struct event_field migration_fields[] = {
	NUMBER_FIELD(migration, pid),
	NUMBER_FIELD(migration, dest_cpu),
	{ 0 },
};

/* Waits */

static struct wait *begin_wait(struct actor *actor, enum wait_kind kind, const struct event *event)
{
	struct wait *wait = &actor->wait;

	actor->state = ACTOR_WAITING;
	memset(wait, 0, sizeof(*wait));
	wait->when = when_from(event);
	wait->actor = actor;
	wait->kind = kind;
	wait->prio = actor->prio;
	wait->cpu = event->cpu->number;
	if (actor->call.syscall) {
		wait->call = actor->call.syscall->name;
		wait->file = actor->call.file;
		wait->is_nap = actor->call.syscall->is_nap;
		/* Whatever the call is for, it does not choose to be blocked. */
		if (kind == WAIT_SLEEP || actor->intent != INTENT_CHOICE)
			wait->intent = actor->intent;
	}
	return wait;
}

static struct wait *begin_runnable(struct model *model, struct actor *actor,
				   const struct event *event, u32 queue)
{
	actor->queue = queue;
	actor->queued_since = event->time;
	span_begin(model, WAIT_SPANS, &actor->wait_begin, event, actor);
	return begin_wait(actor, WAIT_RUNNABLE, event);
}

/* Of a runnable task's queues, the wait names the one where it stays longest. */
static void leave_queue(struct actor *actor, u64 time)
{
	struct wait *wait = &actor->wait;

	if (time - actor->queued_since >= wait->queued.end - wait->queued.start) {
		wait->preempted = !wait->woken && actor->queued_since == wait->when.start;
		wait->cpu = actor->queue;
		wait->queued.start = actor->queued_since;
		wait->queued.end = time;
	}
	actor->queued_since = time;
}

static void tell_wait(struct model *model, struct actor *actor)
{
	struct wait *wait = &actor->wait;

	/* The call that it was last seen to enter may have ended since. */
	if (unlikely(actor->call.when.start < model->whole_since)) {
		wait->call = NULL;
		wait->file = NULL;
		if (wait->intent == INTENT_LOCK)
			wait->intent = INTENT_UNSURE;
	}
	if (wait->kind == WAIT_RUNNABLE)
		leave_queue(actor, wait->when.end);
	wait->within_reclaim = actor->reclaim_depth;
	model_tell(model, wait, wait);
	if (MODEL_EXPLAINS && model->topics.settled.count)
		settle_take(model, actor);
	if (unlikely(wait->when.extent == EXTENT_BROKEN))
		actor_lose_track(actor, wait->when.end);
}

/* Returns whether it was whole. */
static bool end_wait(struct model *model, struct actor *actor, const struct event *event)
{
	struct wait *wait = &actor->wait;
	bool whole = when_end(model, &wait->when, event);

	if (whole && wait->woken)
		span_end(model, SPAN_WAKEUP, actor->wait_begin, &wait->when, actor);
	if (whole && wait->kind == WAIT_RUNNABLE)
		span_end(model, SPAN_RUNNABLE, actor->wait_begin, &wait->when, actor);
	if (whole && wait->uninterruptible)
		span_end(model, SPAN_BLOCKED, actor->wait_begin, &wait->when, actor);
	tell_wait(model, actor);
	return whole;
}

void sched_miss_wait(struct model *model, struct actor *actor, u64 time)
{
	when_give_up(model, &actor->wait.when, time);
	if (actor->wait.when.extent == EXTENT_BROKEN)
		tell_wait(model, actor);
}

void sched_finish(struct model *model, u64 time)
{
	struct actor *actor;

	/* Without these, a task that seems to wait may have been woken, or have run elsewhere. */
	if (!model->has.wakeups || model->some_untraced)
		return;
	LIST_FOREACH(actor, &model->actors, link) {
		if (actor->state != ACTOR_WAITING || actor->wait.when.start >= time)
			continue;
		actor->queued_since = MIN(actor->queued_since, time);
		when_give_up(model, &actor->wait.when, time);
		tell_wait(model, actor);
	}
}

/* Switches */

static void switch_out(struct model *model, struct actor *actor, const struct event *event,
		       u32 state)
{
	struct wait *wait;

	settle(model, actor);
	if (state & STATE_DEAD) {
		actor->state = ACTOR_UNKNOWN;
		actor_end(model, actor);
		return;
	}
	if (!(state & STATE_ASLEEP)) {
		begin_runnable(model, actor, event, event->cpu->number);
	} else if (state & STATE_UNINTERRUPTIBLE) {
		span_begin(model, WAIT_SPANS, &actor->wait_begin, event, actor);
		begin_wait(actor, WAIT_BLOCKED, event)->uninterruptible = true;
	} else {
		wait = begin_wait(actor, WAIT_SLEEP, event);
		/* Stopped, parked or idle. */
		if (!(state & STATE_INTERRUPTIBLE))
			wait->intent = INTENT_CHOICE;
		if (state & (STATE_STOPPED | STATE_TRACED))
			wait->reason = REASON_STOPPED;
		wait->traced = state & STATE_TRACED;
	}
	if (follows_absences(model))
		absence_begin(model, actor, event);
}

static void switch_in(struct model *model, struct actor *actor, const struct event *event)
{
	if (actor->state != ACTOR_WAITING) {
		actor_lose_track(actor, event->time);
	} else {
		/* Only sched_wakeup and sched_migrate_task would have told of a move. */
		if (!actor->queue_is_sure && actor->wait.woken)
			actor->queue = event->cpu->number;
		end_wait(model, actor, event);
	}
	if (follows_absences(model))
		absence_end(model, actor, event);
	actor->state = ACTOR_RUNNING;
	actor->woken_early = false;
}

static void on_switch(void *self, const struct event *event, const void *fields)
{
	const struct task_switch *change = fields;
	struct model *model = self;
	struct cpu *cpu = event->cpu;
	struct actor *previous = event->actor;
	struct actor *next = change->next_pid ? actor_by_tid(model, event, change->next_pid) :
						cpu->idle;

	if (previous && previous != cpu->current)
		cpu_adopt(model, cpu, previous, event->time);
	if (previous)
		previous->prio = (s16)change->prev_prio;
	if (next)
		cpu_switch(model, event, next, !(change->prev_state & STATE_ASLEEP));
	else
		cpu_go_blind(model, cpu, event->time);
	if (previous && previous != cpu->idle)
		switch_out(model, previous, event, change->prev_state);
	if (next && next != cpu->idle) {
		next->prio = (s16)change->next_prio;
		switch_in(model, next, event);
	}
}

/* Wakeups */

enum wake_step {
	WAKE_BEGUN, /* by the waker */
	WAKE_QUEUED, /* perhaps by the CPU that is to run it */
	WAKE_NEW
};

/* By the sender itself; or by ksoftirqd, whose own waits then lead to the sender. */
static bool delivers_for_task(const struct event *event, const struct actor *woken)
{
	u64 sender = event->cpu->open[event->cpu->depth - 1].handling.sender;
	const struct actor *actor = event->actor;

	return sender && sender != woken->who.serial && actor &&
	       (actor->who.serial == sender || actor->of_kernel);
}

static struct waker find_waker(const struct actor *actor, const struct event *event, s64 context)
{
	static const struct interrupt unseen[] = {
		[RUBATO_WAKER_SOFTIRQ] = { INTERRUPT_UNSEEN, -1, "softirq", "a softirq" },
		[RUBATO_WAKER_HARDIRQ] = { INTERRUPT_UNSEEN, -1, "interrupt", "an interrupt" },
		[RUBATO_WAKER_NMI] = { INTERRUPT_UNSEEN, -1, "NMI", "an NMI" },
	};
	const struct cpu *cpu = event->cpu;
	struct waker waker = { 0 };

	if (cpu->depth && context != RUBATO_WAKER_TASK)
		waker.interrupt = cpu->open[cpu->depth - 1].handling.interrupt;
	if (context > RUBATO_WAKER_TASK && context <= RUBATO_WAKER_NMI) {
		bool is_soft = context == RUBATO_WAKER_SOFTIRQ;

		if (!waker.interrupt || context == RUBATO_WAKER_NMI ||
		    is_soft != (waker.interrupt->kind == INTERRUPT_SOFTIRQ))
			waker.interrupt = &unseen[context];
	}
	if (waker.interrupt && waker.interrupt->is_net_rx && delivers_for_task(event, actor))
		waker.interrupt = NULL;
	/* Once the softirqs are over, what is left of that work goes to ksoftirqd. */
	if (context == RUBATO_WAKER_SOFTIRQ && !cpu->depth && actor->of_kernel &&
	    cpu->net_rx_is_raised && event->actor && cpu->sender == event->actor->who.serial)
		waker.interrupt = NULL;
	if (!waker.interrupt && event->actor && event->actor != cpu->idle && event->actor != actor)
		waker.task = event->actor->who;
	return waker;
}

/* The parent is blocked from just after the fork until its child calls exec, or ends. */
static bool ends_vfork(const struct actor *actor, const struct waker *waker)
{
	return waker->task.serial && waker->task.serial == actor->last_child &&
	       !who_shares_process(&waker->task, &actor->who);
}

static void note_waker(struct actor *actor, const struct event *event, const struct waker *waker)
{
	actor->wait.waker = *waker;
	if (unlikely(actor->wait.uninterruptible) && ends_vfork(actor, waker))
		actor->wait.intent = INTENT_CHILD;
	actor->last_child = 0;
	if (unlikely(event->cpu->completed_time) &&
	    request_ends_wait(event->cpu, actor, event->time)) {
		actor->wait.kind = WAIT_DISK;
		actor->wait.transfer = event->cpu->completed;
		/* A driver may be a thread, as the loop device's is, and leave the end to ksoftirqd. */
		if (event->cpu->depth == 1 && waker->interrupt &&
		    waker->interrupt->kind == INTERRUPT_SOFTIRQ && event->actor &&
		    !strncmp(event->actor->who.comm, KSOFTIRQD, strlen(KSOFTIRQD)))
			actor->wait.waker.task = event->actor->who;
	}
}

static void end_sleep(struct model *model, struct actor *actor, const struct event *event,
		      const struct waker *waker)
{
	struct when *when = &actor->wait.when;

	if (actor->state == ACTOR_WAITING) {
		if (actor->wait.kind != WAIT_RUNNABLE)
			note_waker(actor, event, waker);
		if (end_wait(model, actor, event))
			return;
	}
	/* It has slept for as long as anything is known, which is enough to follow a chain. */
	begin_wait(actor, WAIT_SLEEP, event);
	when->start = MIN(model->whole_since, event->time);
	when->extent = EXTENT_HEADLESS;
	note_waker(actor, event, waker);
	actor_lose_track(actor, when->start);
	tell_wait(model, actor);
}

/* Returns the task if it is now waiting for a CPU. */
static struct actor *wake_up(struct model *model, const struct event *event,
			     const struct wake *wake, enum wake_step step)
{
	struct actor *actor = actor_by_tid(model, event, wake->pid);
	struct waker waker;
	struct wait *wait;
	bool is_relayed;

	if (!actor)
		return NULL;
	is_relayed = step == WAKE_QUEUED && actor->woken_early;
	if (is_relayed)
		waker = actor->early_waker;
	else
		waker = find_waker(actor, event, wake->waker_context);
	/* It may go on running. If it is already on its way off the CPU, sched_wakeup follows. */
	actor->woken_early = step == WAKE_BEGUN && actor->state == ACTOR_RUNNING;
	if (actor->state == ACTOR_RUNNING) {
		actor->early_waker = waker;
		return NULL;
	}
	actor->prio = (s16)wake->prio;
	if (actor_is_runnable(actor) && !crosses_gap(model, actor->wait.when.start, event->time))
		return actor;
	if (follows_absences(model))
		absence_wake(model, actor, event, &waker, is_relayed);
	if (step == WAKE_NEW)
		actor_lose_track(actor, event->time);
	else
		end_sleep(model, actor, event, &waker);
	wait = begin_runnable(model, actor, event, wake->target_cpu);
	wait->woken = true;
	wait->waker = waker;
	actor->queue_is_sure = false;
	model_tell(model, wake, wait);
	return actor;
}

static void move_to_queue(struct model *model, struct actor *actor, u64 number, u64 time)
{
	const struct cpu *cpu = model_cpu(model, number);

	if (!actor || !actor_is_runnable(actor))
		return;
	if (model->trace->stream_count && (!cpu || !cpu->traced)) {
		actor->state = ACTOR_UNKNOWN;
	} else if (number != actor->queue) {
		leave_queue(actor, time);
		actor->queue = number;
	}
	actor->queue_is_sure = true;
}

static void on_waking(void *self, const struct event *event, const void *fields)
{
	wake_up(self, event, fields, WAKE_BEGUN);
}

static void on_wakeup(void *self, const struct event *event, const void *fields)
{
	const struct wake *wake = fields;
	struct actor *actor = wake_up(self, event, wake, WAKE_QUEUED);

	move_to_queue(self, actor, wake->target_cpu, event->time);
}

static void on_wakeup_new(void *self, const struct event *event, const void *fields)
{
	const struct wake *wake = fields;
	struct actor *actor = wake_up(self, event, wake, WAKE_NEW);

	move_to_queue(self, actor, wake->target_cpu, event->time);
}

static void on_migrate(void *self, const struct event *event, const void *fields)
{
	const struct migration *migration = fields;
	struct actor *actor = actor_by_tid(self, event, migration->pid);

	move_to_queue(self, actor, migration->dest_cpu, event->time);
}

void sched_probe(struct model *model)
{
	static const struct event_field context[] = { NUMBER_FIELD(wake, waker_context), { 0 } };

	model->has.switches = model_has(model, "sched:sched_switch", switch_fields);
	model->has.wakeups = model_has(model, "sched:sched_waking", wake_fields) ||
			     model_has(model, "sched:sched_wakeup", wake_fields);
	model->has.waker_contexts = model_has(model, "sched:sched_waking", context);
}

void sched_bind(struct model *model)
{
	if (!model_on(model, "sched:sched_switch", switch_fields, on_switch, model))
		return;
	model_on(model, "sched:sched_waking", wake_fields, on_waking, model);
	model_on(model, "sched:sched_wakeup", wake_fields, on_wakeup, model);
	model_on(model, "sched:sched_wakeup_new", wake_fields, on_wakeup_new, model);
	model_on(model, "sched:sched_migrate_task", migration_fields, on_migrate, model);
}
