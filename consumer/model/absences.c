// SPDX-License-Identifier: MIT
/*
 * A task's stretches off the CPU, with their stacks. Those come with sched_switch and sched_waking,
 * or for long waits as events of their own. The waiter's then follows the stretch, which is
 * therefore held back until the stack has come or no longer can.
 */
#include "consumer/model/absences.h"

#include "consumer/model/scout.h"
#include "consumer/model/parts.h"

#define NOT_WOKEN UINT64_MAX

enum phase {
	PHASE_NONE,
	PHASE_AWAY,
	PHASE_BACK /* and waiting for the stack */
};

struct absentee {
	struct absence absence;
	enum phase phase;
	bool seen_to_leave;
	u64 seen_running; /* when it last got a CPU, or was found on one */
	const char *doubted_as; /* the name under which switches of it were hidden */
	struct kept_event *begin;
	struct kept_stack *stack;
	struct kept_stack *waker_stack;
};

static struct absentee *absentee_of(struct model *model, struct actor *actor)
{
	if (!actor->absentee)
		actor->absentee = model_alloc(model, sizeof(*actor->absentee));
	return actor->absentee;
}

void absence_release(struct actor *actor)
{
	struct absentee *absentee = actor->absentee;

	if (!absentee)
		return;
	kept_event_free(absentee->begin);
	free(absentee->stack);
	free(absentee->waker_stack);
	free(absentee);
}

static void tell(struct model *model, struct absentee *absentee, const struct kept_stack *stack)
{
	struct absence *absence = &absentee->absence;

	absentee->phase = PHASE_NONE;
	if (absentee->doubted_as == absence->who.comm || !when_length(&absence->when))
		return;
	absence->runnable_since = MIN(absence->runnable_since, absence->when.end);
	absence->stack = kept_stack_if_any(stack);
	absence->waker_stack = kept_stack_if_any(absentee->waker_stack);
	model_tell(model, absence, absence);
}

static void tell_unfinished(struct model *model, struct absentee *absentee, u64 time,
			    const struct kept_stack *stack)
{
	struct when *when = &absentee->absence.when;

	when->end = MAX(when->start, time);
	when->extent = EXTENT_UNFINISHED;
	tell(model, absentee, stack);
}

/* Tells one that is over; or, of one that has run into a gap by then, the part before that. */
static void tell_what_is_past(struct model *model, struct absentee *absentee, u64 time)
{
	u64 start = absentee->absence.when.start;

	if (absentee->phase == PHASE_BACK)
		tell(model, absentee, absentee->stack);
	if (absentee->phase == PHASE_AWAY && crosses_gap(model, start, time))
		tell_unfinished(model, absentee, gaps_around(&model->gaps, start, time).start,
				absentee->stack);
}

static void open_absence(struct absentee *absentee, struct actor *actor, struct when when, u32 cpu)
{
	absentee->phase = PHASE_AWAY;
	absentee->absence = (struct absence){
		.when = when,
		.actor = actor,
		.who = actor->who,
		.selected = actor->selected,
		.cpu = cpu,
		.runnable_since = NOT_WOKEN,
	};
	kept_stack_empty(absentee->stack);
	kept_stack_empty(absentee->waker_stack);
}

/*
 * The event shows that the task is off the CPU. If it was not seen to leave, it has been off for as
 * long as events are whole; unless it has run since, or could have run unseen.
 */
static struct absentee *find_away(struct model *model, struct actor *actor,
				  const struct event *event)
{
	struct absentee *absentee = absentee_of(model, actor);
	struct when when = when_from(event);

	if (!absentee)
		return NULL;
	tell_what_is_past(model, absentee, event->time);
	if (absentee->phase == PHASE_AWAY)
		return absentee;
	when.start = MAX(model->whole_since, gaps_around(&model->gaps, 0, event->time).end);
	when.extent = EXTENT_HEADLESS;
	if (actor->task.start_ns > when.start) {
		when.start = actor->task.start_ns;
		when.extent = EXTENT_WHOLE;
	}
	if (when.start > event->time || absentee->seen_running >= when.start ||
	    model->some_untraced) {
		when.start = event->time;
		when.extent = EXTENT_HEADLESS;
	}
	open_absence(absentee, actor, when, event->cpu->number);
	absentee->seen_to_leave = false;
	return absentee;
}

void absence_begin(struct model *model, struct actor *actor, const struct event *event)
{
	struct absentee *absentee = absentee_of(model, actor);
	struct absence *absence;

	if (!absentee)
		return;
	tell_what_is_past(model, absentee, event->time);
	open_absence(absentee, actor, when_from(event), event->cpu->number);
	absentee->seen_to_leave = true;
	absence = &absentee->absence;
	if (actor->wait.kind == WAIT_RUNNABLE)
		absence->runnable_since = event->time;
	else if (model->has.wakeups)
		absence->sleep = actor->wait.uninterruptible ? SLEEP_BLOCKED : SLEEP_ASLEEP;
	span_begin(model, 1U << SPAN_OFFCPU, &absentee->begin, event, actor);
	model_fail(model, kept_stack_take(&absentee->stack, event->item, &actor->task));
}

void absence_wake(struct model *model, struct actor *actor, const struct event *event,
		  const struct waker *waker, bool is_relayed)
{
	struct absentee *absentee = find_away(model, actor, event);
	const struct rubato_item *item = event->item;

	if (!absentee)
		return;
	absentee->absence.runnable_since = event->time;
	absentee->absence.waker = *waker;
	if (item->attached_size && !is_relayed)
		model_fail(model, kept_stack_take(&absentee->waker_stack, item, item->task));
}

void absence_end(struct model *model, struct actor *actor, const struct event *event)
{
	struct absentee *absentee;
	struct when *when;
	u8 extent;

	/* It was put on a CPU that is not traced. */
	if (actor->state != ACTOR_WAITING && model->some_untraced)
		absence_miss(model, actor, event->time);
	absentee = find_away(model, actor, event);
	if (!absentee)
		return;
	when = &absentee->absence.when;
	extent = when->extent;
	when_end(model, when, event);
	when->extent = extent;
	if (absentee->seen_to_leave)
		span_end(model, SPAN_OFFCPU, absentee->begin, when, actor);
	absentee->seen_running = event->time;
	absentee->phase = PHASE_BACK;
	if (!model->has.wait_stacks || kept_stack_if_any(absentee->stack))
		tell(model, absentee, absentee->stack);
}

void absence_miss(struct model *model, struct actor *actor, u64 time)
{
	struct absentee *absentee = absentee_of(model, actor);

	if (!absentee)
		return;
	tell_what_is_past(model, absentee, time);
	absentee->phase = PHASE_NONE;
	absentee->seen_running = time;
}

void absence_doubt(struct model *model, struct actor *actor)
{
	struct absentee *absentee = absentee_of(model, actor);

	if (absentee)
		absentee->doubted_as = actor->who.comm;
}

const struct kept_stack *absence_stack(struct model *model, const struct actor *actor)
{
	const struct absentee *absentee = actor->absentee;

	if (!absentee || absentee->phase == PHASE_NONE)
		return NULL;
	if (kept_stack_if_any(absentee->stack) || !model->has.wait_stacks)
		return kept_stack_if_any(absentee->stack);
	return scout_find(model, actor, absentee->absence.when.start);
}

const struct kept_stack *absence_stack_so_far(const struct actor *actor)
{
	return actor->absentee ? kept_stack_if_any(actor->absentee->stack) : NULL;
}

const struct kept_stack *absence_waker_stack(const struct actor *actor)
{
	return actor->absentee ? kept_stack_if_any(actor->absentee->waker_stack) : NULL;
}

void absences_finish(struct model *model, u64 time)
{
	bool more_follows = model->end < model->trace->end;
	struct actor *actor;

	LIST_FOREACH(actor, &model->actors, link) {
		struct absentee *absentee = actor->absentee;
		const struct kept_stack *stack;

		if (!absentee)
			continue;
		stack = more_follows ? absence_stack(model, actor) : absentee->stack;
		if (absentee->phase == PHASE_BACK)
			tell(model, absentee, stack);
		tell_what_is_past(model, absentee, time);
		if (absentee->phase == PHASE_AWAY && !actor->ended && !model->some_untraced)
			tell_unfinished(model, absentee, time, stack);
	}
}

/* The events of long waits */

struct long_wait {
	s64 pid;
	s64 waiting;
};

static const struct event_field waiter_fields[] = {
	NUMBER_FIELD(long_wait, pid),
	NUMBER_FIELD(long_wait, waiting),
	{ 0 },
};
static const struct event_field waker_fields[] = { NUMBER_FIELD(long_wait, pid), { 0 } };

static void take_late_stack(struct model *model, struct actor *actor, const struct event *event)
{
	struct absentee *absentee = actor->absentee;

	if (!absentee || absentee->phase != PHASE_BACK)
		return;
	if (!crosses_gap(model, absentee->absence.when.end, event->time))
		model_fail(model, kept_stack_take(&absentee->stack, event->item, &actor->task));
	tell(model, absentee, absentee->stack);
	settle(model, actor);
}

static void on_wait_stack(void *self, const struct event *event, const void *fields)
{
	const struct long_wait *wait = fields;
	struct actor *actor = actor_by_tid(self, event, wait->pid);
	struct absentee *absentee;

	if (!actor)
		return;
	if (!wait->waiting || actor->state == ACTOR_RUNNING) {
		take_late_stack(self, actor, event);
		return;
	}
	absentee = find_away(self, actor, event);
	if (absentee && event->item->attached_size)
		model_fail(self, kept_stack_take(&absentee->stack, event->item, &actor->task));
}

static void on_waker_stack(void *self, const struct event *event, const void *fields)
{
	const struct long_wait *wait = fields;
	struct actor *actor = actor_by_tid(self, event, wait->pid);
	const struct rubato_item *item = event->item;
	struct absentee *absentee;

	if (!actor || actor->state == ACTOR_RUNNING)
		return;
	absentee = find_away(self, actor, event);
	if (absentee)
		model_fail(self, kept_stack_take(&absentee->waker_stack, item, item->task));
}

void absences_probe(struct model *model)
{
	model->has.wait_stacks = model_has(model, WAIT_STACK, waiter_fields);
}

void absences_bind(struct model *model)
{
	if (!model->has.switches)
		return;
	model_on(model, WAIT_STACK, waiter_fields, on_wait_stack, model);
	model_on(model, WAKER_STACK, waker_fields, on_waker_stack, model);
}
