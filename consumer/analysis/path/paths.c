// SPDX-License-Identifier: MIT
/* From what the model tells to each task's course. */
#include "consumer/analysis/path/course.h"
#include "consumer/analysis/profile/profile.h"

/* A waker's steps are copied if there are so few, and else linked to. */
#define SPLICED_MAX 8
/* A shorter wait for a CPU is only the time that a wakeup takes. */
#define EXAMINED_MIN_NS (100 * US)
#define STOLEN_MIN_NS (200 * US)
#define LONG_INTERRUPT_NS MS

static void add_step(struct paths *paths, const struct actor *actor, struct part_key key, u64 end)
{
	struct part *part = part_of(paths, actor, key);

	course_add(paths, course_of(paths, actor), part, end);
	part_drop(&paths->parts, part);
}

/* Until it is told, a run would count as one at full speed. */
static void cut_if_slowed(struct model *model, struct cpu *cpu, u64 time)
{
	if (unlikely(cpu && cpu->held))
		model_cut_run(model, cpu, time, 0);
}

/* Waits */

const void *wait_subject(const struct wait *wait)
{
	if (wait->note.subject)
		return wait->note.subject;
	if (wait->kind == WAIT_DISK)
		return (const void *)(uintptr_t)wait->transfer.device;
	return wait->kind == WAIT_INTERRUPTED ? wait->waker.interrupt : NULL;
}

/* Returns its example for the caller to add to, or NULL. */
static struct example *add_wait(struct paths *paths, const struct wait *wait, struct part_key key)
{
	struct course *course = course_of(paths, wait->actor);
	struct part *part = cached_part(paths, wait->actor,
					&course->waits[wait->kind == WAIT_RUNNABLE], key);
	struct example *example = examples_add(&part->examples, paths->model, wait);

	if (example)
		example->spot = key.spot;
	course_add(paths, course, part, wait->when.end);
	return example;
}

static void add_runnable(struct paths *paths, const struct wait *wait)
{
	struct course *course = course_of(paths, wait->actor);
	struct hindrance hindrance;
	struct example *example;
	struct part_key key;

	if (when_length(&wait->when) < EXAMINED_MIN_NS && !paths->names_sleeps) {
		course_add(paths, course,
			   plain_part(paths, wait->actor, &course->runnable, CAUSE_RUNNABLE),
			   wait->when.end);
		return;
	}
	hindrance_find_if_quick(&paths->rota, wait, &hindrance);
	key = (struct part_key){ hindrance_cause(&hindrance) };
	if (hindrance.kind == HINDRANCE_TASK)
		key.subject = hindrance.blocker.comm;
	example = add_wait(paths, wait, key);
	if (example && hindrance.examined)
		example->hindrance = hindrance;
}

static void add_link(struct paths *paths, struct course *course, const struct who *task, u64 end)
{
	struct part_key key = { .form = FORM_LINK };
	struct part *link = part_get(&paths->parts, task, false, key);

	course_add(paths, course, link, end);
	part_drop(&paths->parts, link);
}

static void copy_steps(struct paths *paths, struct course *course, const struct actor *waker,
		       u64 end)
{
	struct pieces *pieces = &paths->spliced;

	course_read(paths, waker, course->end, end, pieces);
	for (u32 i = 0; i < pieces->count; i++)
		course_add(paths, course, pieces->items[i].part, course->end + pieces->items[i].ns);
	pieces_clear(&paths->parts, pieces);
}

static void follow_waker(struct paths *paths, const struct wait *wait,
			 const struct settled *settled)
{
	const struct actor *waker = actor_find(paths->model, &wait->waker.task);
	struct course *course = course_of(paths, wait->actor);
	struct example *example = examples_add(&course->sleeps, paths->model, wait);

	if (example && paths->names_sleeps) {
		example->spot = spot_of_stack(&paths->spots, paths->model, settled->stack);
		example->waker_spot = spot_of_stack(&paths->spots, paths->model,
						    settled->waker_stack);
	}
	if (paths->model->event)
		cut_if_slowed(paths->model, paths->model->event->cpu, wait->when.end);
	/* A link to a task that has ended would soon lead nowhere. */
	if (waker && (waker->exit_time ||
		      course_is_within(course_of(paths, waker), course->end, SPLICED_MAX)))
		copy_steps(paths, course, waker, wait->when.end);
	else
		add_link(paths, course, &wait->waker.task, wait->when.end);
	if (waker && waker->exit_time && waker->creator == wait->actor->who.serial)
		lineage_join(paths, wait->actor, waker, wait->when.end);
}

/* Whether a request took its time in the kernel's thread that ended it, and not in a device. */
static bool is_held_by_thread(struct paths *paths, const struct wait *wait)
{
	const struct actor *thread = actor_find(paths->model, &wait->waker.task);
	u64 length = when_length(&wait->when);
	const struct share *largest;

	if (!thread || !thread->of_kernel || wait->reason || length < MS)
		return false;
	largest = paths_split(paths, thread, wait->when.start, wait->when.end)->shares;
	return largest && largest->ns > length / 2 && largest->of_kernel &&
	       largest->cause > CAUSE_BLOCKED && largest->cause != CAUSE_SLEEPING &&
	       largest->cause != CAUSE_BLOCK;
}

/* A wait may reach back over the tries before it, and one for a disk may lead to a thread. */
static const struct wait *take_up(struct paths *paths, const struct wait *wait)
{
	bool leads_to_thread = wait->kind == WAIT_DISK && is_held_by_thread(paths, wait);

	if (likely(!wait->retried_ns && !leads_to_thread))
		return wait;
	paths->retold = *wait;
	paths->retold.when.start -= wait->retried_ns;
	if (leads_to_thread) {
		paths->retold.kind = WAIT_BLOCKED;
		paths->retold.note.phrase = "for a block request";
	}
	return &paths->retold;
}

static void add_settled(struct paths *paths, const struct wait *wait, const struct settled *settled)
{
	/* What happens during reclaim is part of it. A broken wait leaves its task unseen. */
	if (wait->within_reclaim || wait->when.extent == EXTENT_BROKEN)
		return;
	if (unlikely(wait->retried_ns))
		course_rewind(paths, wait->actor, wait->when.start, true);
	course_run(paths, wait->actor, wait->when.start);
	if (wait->kind == WAIT_RUNNABLE) {
		add_runnable(paths, wait);
	} else if (wait_leads_on(wait)) {
		follow_waker(paths, wait, settled);
	} else {
		const struct spot *spot = spot_of_stack(&paths->spots, paths->model,
							settled->stack);

		add_wait(paths, wait,
			 (struct part_key){ cause_of_wait(wait), FORM_TIME, spot,
					    wait_subject(wait), wait->call });
	}
}

static void on_settled(void *self, const struct settled *settled)
{
	struct paths *paths = self;
	const struct wait *wait = take_up(paths, settled->wait);

	add_settled(paths, wait, settled);
	paths->wait = wait;
}

/* Up to its birth, a new task's path is its parent's. */
static void on_wake(void *self, const struct wait *wait)
{
	struct course *course = course_of(self, wait->actor);
	struct paths *paths = self;
	const struct event *event = paths->model->event;
	struct actor *waker = event->actor;

	if (!waker || waker->who.serial != wait->waker.task.serial)
		return;
	model_settle(paths->model, waker, true);
	cut_if_slowed(paths->model, event->cpu, event->time);
	if (likely(wait->actor->creator != waker->who.serial || course->end))
		return;
	add_link(paths, course, &waker->who, event->time);
	lineage_begin(paths, wait->actor, waker, event->time);
}

/* Time that a running task loses */

static void add_within_run(struct paths *paths, const struct wait *wait)
{
	cut_if_slowed(paths->model, model_cpu(paths->model, wait->cpu), wait->when.start);
	course_run(paths, wait->actor, wait->when.start);
	add_wait(paths, wait,
		 (struct part_key){ cause_of_wait(wait), .subject = wait_subject(wait) });
}

static void on_lost_time(void *self, const struct wait *wait)
{
	struct paths *paths = self;

	if (wait->when.extent != EXTENT_WHOLE || actor_is_idle(wait->actor))
		return;
	model_settle(paths->model, wait->actor, true);
	course_rewind(paths, wait->actor, wait->when.start, false);
	add_within_run(paths, wait);
}

/* Delivering what it has sent is a task's own work. */
static bool interrupts_task(const struct handling *handling)
{
	const struct actor *actor = handling->cpu->current;

	return handling->outermost && handling->when.extent == EXTENT_WHOLE && actor &&
	       handling->sender != actor->who.serial;
}

bool wait_from_handling(const struct handling *handling, struct wait *wait)
{
	struct actor *actor = handling->cpu->current;

	if (!interrupts_task(handling))
		return false;
	*wait = (struct wait){ handling->when,
			       actor,
			       WAIT_INTERRUPTED,
			       .prio = actor->prio,
			       .cpu = handling->cpu->number,
			       .waker.interrupt = handling->longest };
	wait->when.start = handling->since;
	return true;
}

static void on_handling(void *self, const struct handling *handling)
{
	u64 length = handling->when.end - handling->since;
	struct actor *actor = handling->cpu->current;
	struct paths *paths = self;
	struct course *course;
	struct wait wait;

	if (!interrupts_task(handling) || actor_is_idle(actor) || actor->reclaim_depth)
		return;
	if (length >= LONG_INTERRUPT_NS) {
		if (wait_from_handling(handling, &wait))
			on_lost_time(paths, &wait);
		return;
	}
	course = course_of(paths, actor);
	course->stolen_ns += length;
	if (takes_lead(&course->stolen_lead, course->thief == handling->longest, length))
		course->thief = handling->longest;
	if (course->stolen_ns < STOLEN_MIN_NS || !model_settle(paths->model, actor, false) ||
	    !wait_from_handling(handling, &wait))
		return;
	length = MIN(course->stolen_ns, wait.when.end - MIN(course->end, wait.when.end));
	wait.when.start = wait.when.end - length;
	wait.waker.interrupt = course->thief;
	course->stolen_ns = MIN(course->stolen_ns - length, STOLEN_MIN_NS);
	course->stolen_lead = 0;
	add_within_run(paths, &wait);
}

/* Under a limit, the work would have taken so much less at the top frequency. */
static void on_run(void *self, const struct run *run)
{
	const struct cpu *cpu = run->cpu;
	struct part_key key = { cause_of_cap(cpu->heat), FORM_SLOWED, .subject = cpu->heat };
	struct paths *paths = self;

	if (likely(!cpu->held) || actor_is_idle(run->actor) || run->actor->reclaim_depth)
		return;
	model_settle(paths->model, run->actor, true);
	course_run(paths, run->actor, run->when.start);
	key.lost_percent = 100 - 100ULL * cpu->speed.max_khz / cpu->top_khz;
	add_step(paths, run->actor, key, run->when.end);
}

static bool is_of_interrupt(const struct cpu *cpu)
{
	/* One of them may be the timer that took the sample. */
	return cpu->depth > 1 ||
	       (cpu->depth && cpu->open[0].handling.interrupt->kind == INTERRUPT_SOFTIRQ);
}

static void on_sample(void *self, const struct event *event, const void *fields)
{
	struct actor *actor = event->actor;
	struct paths *paths = self;
	struct model *model = paths->model;
	struct part_key key = { .form = FORM_SAMPLE };

	if (!actor || actor != event->cpu->current || actor_is_idle(actor) ||
	    is_of_interrupt(event->cpu))
		return;
	key.spot = spot_of_sample(&paths->spots, model, event->item);
	rota_add_sample(&paths->rota, event, key.spot);
	if (actor->reclaim_depth)
		return;
	key.cause = cause_of_reason(model_reason_of_sample(model, event->item));
	if (model_lock_of_sample(model, event->item))
		key.cause = CAUSE_LOCK;
	model_settle(model, actor, true);
	cut_if_slowed(model, event->cpu, event->time - 1);
	course_run(paths, actor, event->time - 1);
	add_step(paths, actor, key, event->time);
}

/* For users */

static void on_forget(void *self, struct actor *actor)
{
	struct paths *paths = self;

	/* At the end all are forgotten in turn, and the later ones may still ask about the earlier. */
	if (!actor->holds)
		course_release(paths, course_of(paths, actor));
}

void paths_listen(struct paths *paths, struct model *model)
{
	if (paths->model)
		return;
	paths->model = paths->parts.model = model;
	paths->parts.all.value_size = sizeof(struct part);
	paths->spots = SPOTS_INIT;
	paths->spots.stacks.by_object = true;
	paths->place = model_reserve(model, sizeof(struct course), 0);
	model->parts |= PART_SPEEDS | PART_HEAT;
	if (profile_may_name_time(model))
		model->parts |= PART_ABSENCES;
	rota_listen(&paths->rota, model);
	model_listen(model, settled, on_settled, paths);
	model_listen(model, wake, on_wake, paths);
	model_listen(model, reclaim, on_lost_time, paths);
	model_listen(model, theft, on_lost_time, paths);
	model_listen(model, handling, on_handling, paths);
	model_listen(model, run, on_run, paths);
	if (model->has.switches)
		paths->rota.has_samples = model_on(model, PROFILE_SAMPLE, NULL, on_sample, paths);
}

void paths_listen_last(struct paths *paths)
{
	if (paths->model)
		model_listen(paths->model, forget, on_forget, paths);
}

void cleanup_paths(struct paths *paths)
{
	struct pieces *scratch[] = { &paths->asked, &paths->spliced, &paths->group,
				     &paths->blurred };
	struct actor *actor;

	if (!paths->model)
		return;
	LIST_FOREACH(actor, &paths->model->actors, link)
		course_release(paths, course_of(paths, actor));
	for (size_t i = 0; i < ARRAY_SIZE(scratch); i++)
		pieces_release(&paths->parts, scratch[i]);
	parts_release(&paths->parts);
	split_release(&paths->split);
	rota_release(&paths->rota);
	cleanup_spots(&paths->spots);
}

void paths_catch_up(struct paths *paths, struct actor *actor)
{
	struct cpu *cpu;

	model_settle(paths->model, actor, true);
	for_each_cpu(cpu, paths->model)
		if (cpu->current == actor)
			cut_if_slowed(paths->model, cpu, MIN(paths->model->now, cpu->end));
}

const struct split *paths_split(struct paths *paths, const struct actor *actor, u64 start, u64 end)
{
	pieces_clear(&paths->parts, &paths->asked);
	course_read(paths, actor, start, end, &paths->asked);
	split_make(&paths->split, &paths->parts, &paths->asked);
	return &paths->split;
}

const struct part *paths_last_part(const struct paths *paths, const struct actor *actor)
{
	const struct course *course = course_of(paths, actor);

	return course->count ? course->steps[course->count - 1].part : NULL;
}

const struct example *paths_sleep(const struct paths *paths, const struct actor *actor, u64 start,
				  u64 end)
{
	return examples_find(&course_of(paths, actor)->sleeps, start, end);
}
