// SPDX-License-Identifier: MIT
/* The lanes of marks, spans, messages and the kernel's functions. */
#include "consumer/model/functions.h"
#include "consumer/present/page/gather/parts.h"

static u64 text_label(struct timeline *timeline, const void *text, size_t length)
{
	return labels_add(&timeline->labels, "", text, length, TIMELINE_LABEL_MAX);
}

static bool is_drawn(const struct timeline *timeline, const struct when *when)
{
	return when->extent != EXTENT_BROKEN && timeline_shows(timeline, when->start, when->end);
}

/* A thread's spans go under that thread. Those of the library and of atrace nest apart. */
static void on_mark(void *self, const struct mark *mark)
{
	struct gathering *gathering = self;
	struct timeline *timeline = gathering->timeline;
	struct slice slice = slice_of(&mark->when, 0);
	struct track *track = NULL;

	if (!is_drawn(timeline, &mark->when))
		return;
	slice.value = text_label(timeline, mark->text, mark->length);
	if (mark->nests && mark->actor)
		track = task_track(gathering, mark->actor);
	if (track)
		track_add_at(timeline, track, mark->is_logged ? LANE_spans : LANE_sections,
			     mark->depth, &slice);
	else
		track_stack(timeline, timeline_track(timeline, "marks", "marks"), LANE_marked,
			    &slice);
}

static void on_instant(void *self, const struct mark *mark)
{
	struct gathering *gathering = self;
	struct timeline *timeline = gathering->timeline;
	struct track *track = NULL;

	if (!is_drawn(timeline, &mark->when))
		return;
	if (mark->is_logged && mark->actor)
		track = task_track(gathering, mark->actor);
	if (!track)
		track = timeline_track(timeline, "marks", "marks");
	track_add(timeline, track, LANE_marks,
		  (struct slice){ mark->when.start, mark->when.start,
				  text_label(timeline, mark->text, mark->length),
				  mark->when.error });
}

/* The idle task has no track, so its calls go under its CPU. */
static void on_function(void *self, const struct function_call *call)
{
	struct gathering *gathering = self;
	struct timeline *timeline = gathering->timeline;
	const struct event *event = gathering->model->event;
	struct slice slice = slice_of(&call->when, 0);
	struct track *track;

	if (!is_drawn(timeline, &call->when))
		return;
	track = call->actor ? task_track(gathering, call->actor) : NULL;
	if (!track && event && event->cpu)
		track = cpu_follower_of(gathering, event->cpu)->track;
	slice.value = name_label(timeline, call->name);
	track_add_at(timeline, track, LANE_functions, call->depth, &slice);
}

static void on_event(void *self, const struct event *event)
{
	const struct rubato_item *message = event->item;
	struct timeline *timeline = self;
	char text[2 * TIMELINE_LABEL_MAX], *to;
	size_t length;

	if (likely(!message->text) || event->time < timeline->start)
		return;
	length = MIN(message->text_length, TIMELINE_LABEL_MAX);
	if (length && message->text[length - 1] == '\n')
		length--;
	to = put_bytes(text + sprintf(text, "%s: ", message->task->comm), message->text, length);
	track_add(timeline, timeline_track(timeline, "messages", "messages"), LANE_messages,
		  (struct slice){ event->time, event->time, text_label(timeline, text, to - text),
				  event->error });
}

void programs_listen(struct gathering *gathering)
{
	struct model *model = gathering->model;

	model_listen(model, mark, on_mark, gathering);
	model_listen(model, instant, on_instant, gathering);
	model_listen(model, event, on_event, gathering->timeline);
	if (model_has_functions(model))
		model_listen(model, function, on_function, gathering);
}
