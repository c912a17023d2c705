// SPDX-License-Identifier: MIT
#include "consumer/present/page/activity.h"

#include "consumer/base/array.h"

#define TASKS_MAX 500 /* with a row of their own, besides those of the findings */
#define LABEL_ROOM (SCHEMA_NAME_MAX + TIMELINE_PATH_MAX + 2 * OUTBUF_SLACK)

/* In each actor. */
struct follower {
	struct timeline_task *row; /* or NULL until it has a slice */
	struct who successor; /* that last took its CPU */
	const char *comm; /* in `label` */
	u32 label;
};

static struct follower *follower_of(const struct activity *activity, const struct actor *actor)
{
	return actor_data(actor, activity->place);
}

/* Labels */

static u32 format_task(struct timeline *timeline, const struct who *who)
{
	char text[LABEL_ROOM];

	return timeline_label(timeline, text, sprintf(text, "%s (%d)", who->comm, who->tid));
}

static u32 actor_label(struct activity *activity, const struct actor *actor)
{
	struct follower *follower = follower_of(activity, actor);

	if (follower->comm != actor->who.comm) {
		follower->comm = actor->who.comm;
		follower->label = format_task(activity->timeline, &actor->who);
	}
	return follower->label;
}

static u32 task_label(struct activity *activity, const struct who *who)
{
	const struct actor *actor = actor_find(activity->model, who);

	if (actor && actor->who.comm == who->comm)
		return actor_label(activity, actor);
	return who->tid ? format_task(activity->timeline, who) : 0;
}

static u32 interrupt_label(struct activity *activity, const struct interrupt *interrupt)
{
	u32 *label = model_row(activity->model, &activity->interrupts, MAP_KEY(KEY_OF(interrupt)));
	char text[2 * TIMELINE_LABEL_MAX];

	if (!label)
		return 0;
	if (*label)
		return *label;
	if (interrupt->kind == INTERRUPT_IRQ)
		snprintf(text, sizeof(text), "IRQ %d %s", interrupt->number, interrupt->name);
	else if (interrupt->kind == INTERRUPT_SOFTIRQ)
		snprintf(text, sizeof(text), "softirq %s", interrupt->name);
	else
		snprintf(text, sizeof(text), "%s", interrupt->name);
	*label = timeline_label(activity->timeline, text, strlen(text));
	return *label;
}

/* The first argument that is text. */
static struct field_value path_of(const struct kept_event *entry)
{
	for (u32 i = 0; entry && i < entry->class->field_count; i++)
		if (entry->class->fields[i].type == SCHEMA_STRING)
			return kept_field(entry, i);
	return (struct field_value){ 0 };
}

static u32 call_label(struct timeline *timeline, const struct call *call)
{
	const char *failure = call_failed(call->result) ? errno_name(-call->result) : NULL;
	struct field_value path = path_of(call->entry);
	char text[LABEL_ROOM], *to = stpcpy(text, call->syscall->name);
	size_t shown = path.length;

	if (path.length)
		to = put_literal(to, " ");
	if (path.length > TIMELINE_PATH_MAX) {
		to = put_literal(to, "…");
		shown = TIMELINE_PATH_MAX - strlen("…");
	}
	if (shown)
		to = put_bytes(to, path.data + path.length - shown, shown);
	if (failure)
		to = stpcpy(put_literal(to, " → "), failure);
	return timeline_label(timeline, text, to - text);
}

/* Rows */

static struct timeline_task *row_of(struct activity *activity, const struct actor *actor)
{
	struct follower *follower = follower_of(activity, actor);

	if (unlikely(!follower->row))
		follower->row = model_alloc(activity->model, sizeof(*follower->row));
	if (follower->row)
		follower->row->selected |= actor->selected;
	return follower->row;
}

static void drop_row(struct timeline *timeline, struct timeline_task *row)
{
	for (int lane = 0; lane < TASK_LANES; lane++)
		lanes_remove(&timeline->task_pool, &row->lanes[lane]);
	timeline->tasks_left_out += row->selected;
	free(row);
}

static int compare_busiest(const void *left, const void *right)
{
	const struct timeline_task *a = *(void *const *)left, *b = *(void *const *)right;

	if (a->running_ns != b->running_ns)
		return a->running_ns > b->running_ns ? -1 : 1;
	return (a->task.tid > b->task.tid) - (a->task.tid < b->task.tid);
}

static void trim_rows(struct activity *activity)
{
	struct timeline *timeline = activity->timeline;
	struct timeline_task **rows = timeline->tasks;
	size_t kept = 0, plain = 0;

	if (!rows)
		return;
	qsort(rows, timeline->task_count, sizeof(*rows), compare_busiest);
	for (size_t i = 0; i < timeline->task_count; i++) {
		if (rows[i]->featured || plain++ < TASKS_MAX)
			rows[kept++] = rows[i];
		else
			drop_row(timeline, rows[i]);
	}
	timeline->task_count = kept;
	activity->trim_at = 2 * kept + TASKS_MAX;
}

/* Its row is complete, so it can now be told whether that is among the busiest. */
static void on_forget(void *self, struct actor *actor)
{
	struct activity *activity = self;
	struct timeline *timeline = activity->timeline;
	bool featured = map_find(&activity->featured, MAP_KEY(actor->who.tid));
	struct timeline_task *row;

	/* A lock's holder may sleep all through the window. */
	if (featured && !actor->ended && !actor_is_idle(actor))
		row_of(activity, actor);
	row = TAKE(follower_of(activity, actor)->row);
	if (!row)
		return;
	row->task = actor->task;
	row->featured = featured;
	if (!row->selected && !featured) {
		drop_row(timeline, row);
	} else if (array_grow(&timeline->tasks, timeline->task_count, sizeof(row))) {
		model_fail(activity->model, -ENOMEM);
		drop_row(timeline, row);
	} else {
		timeline->tasks[timeline->task_count++] = row;
	}
	if (timeline->task_count >= activity->trim_at)
		trim_rows(activity);
}

/* Slices */

/* As timeline_add(). */
static u32 *add_to_row(struct activity *activity, const struct actor *actor, enum task_lane lane,
		       const struct when *when)
{
	struct timeline *timeline = activity->timeline;
	struct timeline_task *row;

	if (actor_is_idle(actor) || !timeline_shows(timeline, when->start, when->end))
		return NULL;
	row = row_of(activity, actor);
	if (!row)
		return NULL;
	return timeline_add(timeline, &timeline->task_pool, &row->lanes[lane], when->start,
			    when->end);
}

static void on_run(void *self, const struct run *run)
{
	struct activity *activity = self;
	struct timeline *timeline = activity->timeline;
	struct follower *follower = follower_of(activity, run->actor);
	struct timeline_cpu *cpu = &timeline->cpus[run->cpu->number];
	u32 *place = add_to_row(activity, run->actor, TASK_RUNNING, &run->when);

	if (place)
		*place = run->cpu->number;
	if (run->next)
		follower->successor = run->next->who;
	if (!cpu->shown || !follower->row)
		return;
	follower->row->running_ns += within_window(activity->model, run->when.start, run->when.end);
	place = timeline_add(timeline, &timeline->cpu_pool, &cpu->lanes[CPU_TASKS], run->when.start,
			     run->when.end);
	if (place)
		*place = actor_label(activity, run->actor);
}

static void on_wait(void *self, const struct wait *wait)
{
	struct activity *activity = self;
	u32 *place;

	if (wait->when.extent == EXTENT_BROKEN)
		return;
	if (wait->uninterruptible)
		add_to_row(activity, wait->actor, TASK_BLOCKED, &wait->when);
	if (wait->kind != WAIT_RUNNABLE)
		return;
	place = add_to_row(activity, wait->actor, wait->woken ? TASK_WOKEN : TASK_PREEMPTED,
			   &wait->when);
	if (!place)
		return;
	if (!wait->woken)
		*place = task_label(activity, &follower_of(activity, wait->actor)->successor);
	else if (wait->waker.interrupt)
		*place = interrupt_label(activity, wait->waker.interrupt);
	else
		*place = task_label(activity, &wait->waker.task);
}

static void on_handling(void *self, const struct handling *handling)
{
	struct activity *activity = self;
	struct timeline *timeline = activity->timeline;
	struct timeline_cpu *cpu = &timeline->cpus[handling->cpu->number];
	bool is_soft = handling->interrupt->kind == INTERRUPT_SOFTIRQ;
	struct slices *lane = &cpu->lanes[is_soft ? CPU_SOFTIRQS : CPU_IRQS];
	u32 *place;

	if (!cpu->shown || handling->when.extent != EXTENT_WHOLE)
		return;
	place = timeline_add(timeline, &timeline->cpu_pool, lane, handling->since,
			     handling->when.end);
	if (place)
		*place = interrupt_label(activity, handling->interrupt);
}

static void on_call(void *self, const struct call *call)
{
	struct activity *activity = self;
	u32 *place;

	if (call->when.extent != EXTENT_WHOLE)
		return;
	place = add_to_row(activity, call->actor, TASK_CALLS, &call->when);
	if (place)
		*place = call_label(activity->timeline, call);
}

static void feature(struct activity *activity, const struct report_task *task)
{
	model_row(activity->model, &activity->featured, MAP_KEY(task->tid));
}

void activity_listen(struct activity *activity, const struct report *report)
{
	struct model *model = activity->model;

	for (size_t i = 0; i < report->finding_count; i++) {
		const struct report_finding *finding = &report->findings[i];

		feature(activity, &finding->victim);
		feature(activity, &finding->culprit);
		for (size_t link = 0; link < finding->chain_length; link++)
			feature(activity, &finding->chain[link]);
	}
	activity->interrupts.value_size = sizeof(u32);
	activity->place = model_reserve(model, sizeof(struct follower), 0);
	model_keep_beginnings(model, 1U << SPAN_SYSCALL);
	model_listen(model, run, on_run, activity);
	model_listen(model, wait, on_wait, activity);
	model_listen(model, handling, on_handling, activity);
	model_listen(model, call, on_call, activity);
	model_listen(model, forget, on_forget, activity);
}

void activity_finish(struct activity *activity)
{
	model_forget_all(activity->model);
	trim_rows(activity);
	map_release(&activity->featured);
	map_release(&activity->interrupts);
}
