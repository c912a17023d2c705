// SPDX-License-Identifier: MIT
/* The lanes of runs, waits, interrupts and syscalls. */
#include "consumer/present/page/gather/parts.h"

#define PATH_SHOWN 200 /* bytes: the end of a longer one is kept */

/* Labels */

/* It links to the CPU that handled it. */
static u64 interrupt_label(struct gathering *gathering, const struct interrupt *interrupt,
			   const struct cpu *cpu)
{
	struct timeline *timeline = gathering->timeline;
	const struct track *track = cpu ? cpu_follower_of(gathering, cpu)->track : NULL;
	u64 *memo = labels_memo(&timeline->labels, KEY_OF(interrupt), KEY_OF(track));
	char text[2 * TIMELINE_LABEL_MAX];

	if (*memo)
		return *memo;
	if (interrupt->kind == INTERRUPT_IRQ)
		snprintf(text, sizeof(text), "IRQ %d %s", interrupt->number, interrupt->name);
	else if (interrupt->kind == INTERRUPT_SOFTIRQ)
		snprintf(text, sizeof(text), "softirq %s", interrupt->name);
	else
		snprintf(text, sizeof(text), "%s", interrupt->name);
	*memo = timeline_label(timeline, track ? track->key : "", text);
	return *memo;
}

/* While the wakeup is the model's event. */
static u64 waker_label(struct gathering *gathering, const struct waker *waker)
{
	const struct event *event = gathering->model->event;

	if (waker->interrupt)
		return interrupt_label(gathering, waker->interrupt, event ? event->cpu : NULL);
	return task_label(gathering, &waker->task);
}

/* Goes on from "Asleep", and links to the waker. */
static u64 sleep_label(struct gathering *gathering, const struct wait *wait)
{
	struct timeline *timeline = gathering->timeline;
	u64 waker = waker_label(gathering, &wait->waker);
	u64 *memo = labels_memo(&timeline->labels, waker, ~KEY_OF(wait->call));
	char text[2 * TIMELINE_LABEL_MAX];
	struct label_copy copy;

	if (likely(*memo))
		return *memo;
	labels_read(&timeline->labels, waker, &copy);
	snprintf(text, sizeof(text), "%s%s%s%.*s", wait->call ? " in " : "",
		 wait->call ? wait->call : "", waker ? ", woken by " : "", (int)copy.length,
		 copy.text);
	*memo = timeline_label(timeline, copy.link, text);
	return *memo;
}

/* The first argument that is text. */
static struct field_value path_of(const struct kept_event *entry)
{
	for (u32 i = 0; entry && i < entry->class->field_count; i++)
		if (entry->class->fields[i].type == SCHEMA_STRING)
			return kept_field(entry, i);
	return (struct field_value){ 0 };
}

static u64 call_label(struct timeline *timeline, const struct call *call)
{
	bool failed = call->when.extent == EXTENT_WHOLE && call_failed(call->result);
	const char *failure = failed ? errno_name(-call->result) : NULL;
	struct field_value path = path_of(call->entry);
	char text[SCHEMA_NAME_MAX + PATH_SHOWN + 2 * OUTBUF_SLACK], *to;
	size_t shown = path.length;

	if (!path.length && !failure)
		return name_label(timeline, call->syscall->name);
	to = stpcpy(text, call->syscall->name);
	if (path.length)
		to = put_literal(to, " ");
	if (path.length > PATH_SHOWN) {
		to = put_literal(to, "…");
		shown = PATH_SHOWN - strlen("…");
	}
	if (shown)
		to = put_bytes(to, path.data + path.length - shown, shown);
	if (failure)
		to = stpcpy(put_literal(to, " → "), failure);
	return labels_add(&timeline->labels, "", text, to - text, sizeof(text));
}

/* Slices */

static void on_run(void *self, const struct run *run)
{
	struct gathering *gathering = self;
	struct timeline *timeline = gathering->timeline;
	struct follower *follower = follower_of(gathering, run->actor);
	struct cpu_follower *cpu = cpu_follower_of(gathering, run->cpu);
	const struct event *event = gathering->model->event;
	struct slice slice = slice_of(&run->when, cpu->label);
	struct track *track;

	if (slice.start != cpu->run_end)
		slice.open |= OPEN_START;
	if (event && event->time == slice.end)
		cpu->run_end = slice.end;
	else
		slice.open |= OPEN_END;
	if (run->preempted && !actor_is_idle(run->actor))
		follower->successor = task_label(gathering, &run->next->who);
	if (!timeline_shows(timeline, slice.start, slice.end))
		return;
	track = task_track(gathering, run->actor);
	if (!track)
		return;
	follower->told_until = slice.end;
	track->running_ns += within_window(gathering->model, slice.start, slice.end);
	track_add(timeline, track, LANE_running, slice);
	slice.value = follower->label;
	track_add(timeline, cpu->track, LANE_tasks, slice);
}

static void on_wake(void *self, const struct wait *wait)
{
	follower_of(self, wait->actor)->waker = waker_label(self, &wait->waker);
}

static void on_wait(void *self, const struct wait *wait)
{
	struct gathering *gathering = self;
	struct follower *follower = follower_of(gathering, wait->actor);
	struct slice slice = slice_of(&wait->when, 0);
	struct track *track;
	enum lane_kind kind;

	if (slice.open & OPEN_START)
		slice.start = MAX(slice.start,
				  MAX(follower->told_until, wait->actor->task.start_ns));
	if (wait->when.extent == EXTENT_BROKEN || slice.start > slice.end ||
	    !timeline_shows(gathering->timeline, slice.start, slice.end))
		return;
	track = task_track(gathering, wait->actor);
	if (!track)
		return;
	if (wait->kind == WAIT_RUNNABLE) {
		kind = wait->woken ? LANE_woken : LANE_preempted;
		slice.value = wait->woken ? follower->waker : follower->successor;
	} else {
		kind = wait->uninterruptible ? LANE_blocked : LANE_asleep;
		slice.value = sleep_label(gathering, wait);
	}
	if (kind != LANE_asleep)
		track->held_ns += slice.end - slice.start;
	follower->told_until = slice.end;
	track_add(gathering->timeline, track, kind, slice);
}

static void on_handling(void *self, const struct handling *handling)
{
	struct gathering *gathering = self;
	bool is_soft = handling->interrupt->kind == INTERRUPT_SOFTIRQ;
	struct slice slice = slice_of(&handling->when, 0);

	if (handling->when.extent != EXTENT_WHOLE)
		return;
	slice.start = MAX(slice.start, handling->since);
	slice.value = interrupt_label(gathering, handling->interrupt, NULL);
	track_add(gathering->timeline, cpu_follower_of(gathering, handling->cpu)->track,
		  is_soft ? LANE_softirqs : LANE_irqs, slice);
}

/* One that the next call shows to have ended unseen is not drawn, since its length is unknown. */
static bool is_still_in_call(const struct model *model, const struct call *call)
{
	return call->when.extent == EXTENT_UNFINISHED && model->has.call_exits && !model->event &&
	       !call->actor->exit_time && !call->actor->ended;
}

static void on_call(void *self, const struct call *call)
{
	struct gathering *gathering = self;
	struct timeline *timeline = gathering->timeline;

	if (call->when.extent != EXTENT_WHOLE && !is_still_in_call(gathering->model, call))
		return;
	if (timeline_shows(timeline, call->when.start, call->when.end))
		track_add(timeline, task_track(gathering, call->actor), LANE_calls,
			  slice_of(&call->when, call_label(timeline, call)));
}

void activity_listen(struct gathering *gathering)
{
	struct model *model = gathering->model;

	model_keep_beginnings(model, 1U << SPAN_SYSCALL);
	model_listen(model, run, on_run, gathering);
	model_listen(model, wake, on_wake, gathering);
	model_listen(model, wait, on_wait, gathering);
	model_listen(model, handling, on_handling, gathering);
	model_listen(model, call, on_call, gathering);
}
