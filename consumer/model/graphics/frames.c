// SPDX-License-Identifier: MIT
/*
 * Frames that a program names, and each series' period. That is the median time from one frame to
 * the next over the whole trace, so it is read ahead, once, when the first frame comes.
 */
#include <fnmatch.h>

#include "consumer/base/array.h"
#include "consumer/model/graphics/series.h"

#define INTERVALS_MAX 2048
#define PERIOD_MAX_NS (40 * MS) /* frames that come more rarely are drawn on demand */
#define SLACK 4 /* one part in so many of a period that was only measured */
#define NAME_SIZE 256
#define DELAY_MIN_NS MS
#define PROMPTLY_NS MS /* a frame that begins so soon after a wait was due before it */

/* Periods */

static void keep_interval(struct model *model, struct series *series, u64 ns)
{
	if (series->seen++ % (1ULL << series->stride))
		return;
	if (array_grow(&series->intervals, series->interval_count, sizeof(ns))) {
		model_fail(model, -ENOMEM);
		return;
	}
	series->intervals[series->interval_count++] = ns;
	if (series->interval_count < INTERVALS_MAX)
		return;
	series->interval_count /= 2;
	series->stride++;
	for (size_t i = 0; i < series->interval_count; i++)
		series->intervals[i] = series->intervals[2 * i];
}

static int compare_intervals(const void *left, const void *right)
{
	u64 a = *(const u64 *)left, b = *(const u64 *)right;

	return (a > b) - (a < b);
}

static void read_ahead(struct frames *frames)
{
	static const struct rubato_selection all_time;
	struct model *model = frames->model;
	int ret = model_new(model->trace, NULL, model->texts, &frames->scout);

	if (!ret) {
		frames->scout->frame_choice.text = model->frame_choice.text;
		frames->scout->frame_choice.only_measures = true;
		frames->scout->parts |= PART_FRAMES;
		ret = model_run_marks(frames->scout, &all_time, NULL);
	}
	model_fail(model, ret);
}

static u64 find_period(struct frames *frames, const char *name, u64 owner)
{
	const struct series *ahead = NULL;

	if (!frames->scout && !frames->model->grows)
		read_ahead(frames);
	if (frames->scout && frames->scout->frames)
		ahead = map_value(
			map_find(&frames->scout->frames->series, MAP_KEY(KEY_OF(name), owner)));
	if (!ahead || ahead->interval_count < 2)
		return PERIOD_MAX_NS;
	qsort(ahead->intervals, ahead->interval_count, sizeof(u64), compare_intervals);
	return MIN(ahead->intervals[(ahead->interval_count - 1) / 2], PERIOD_MAX_NS);
}

/* Series */

struct series *series_get(struct frames *frames, const char *name, u64 owner)
{
	const struct frame_choice *choice = &frames->model->frame_choice;
	struct series *series = model_row(frames->model, &frames->series,
					  MAP_KEY(KEY_OF(name), owner));

	if (!series || series->told.name)
		return series;
	series->told.name = name;
	series->told.period_ns = series->told.limit_ns = choice->limit_ns;
	if (choice->limit_ns || choice->only_measures || !frames->model->topics.frame.count)
		return series;
	series->told.period_ns = find_period(frames, name, owner);
	series->told.limit_ns = series->told.period_ns + series->told.period_ns / SLACK;
	return series;
}

static u64 end_interval(struct frames *frames, struct series *series, const struct when *end)
{
	u64 since = series->last.end;

	series->last = *end;
	if (!since || since >= end->end || crosses_gap(frames->model, since, end->end))
		return 0;
	if (frames->model->frame_choice.only_measures)
		keep_interval(frames->model, series, end->end - since);
	return end->end - since;
}

bool series_pass(struct frames *frames, struct series *series, const struct event *event,
		 struct shown_frame *frame)
{
	struct when now = when_from(event);

	*frame = (struct shown_frame){ series->last, .series = &series->told, .is_between = true };
	frame->when.start = series->last.end;
	when_end(frames->model, &frame->when, event);
	frame->interval_ns = end_interval(frames, series, &now);
	return frame->when.start && when_length(&frame->when);
}

void series_tell(struct frames *frames, struct series *series, const struct shown_frame *frame)
{
	if (frame->actor)
		series->told.task = frame->actor->who;
	model_tell(frames->model, frame, frame);
}

/* Named frames */

/* NULL if the text names no frame. A number at its end counts the frames, and is left out. */
static struct series *series_named(struct frames *frames, const char *text, size_t length,
				   const struct actor *actor)
{
	const char *glob = frames->model->frame_choice.text;
	size_t stem = length;
	char name[NAME_SIZE];

	if (length >= sizeof(name) || !actor)
		return NULL;
	while (stem && strchr("0123456789 #", text[stem - 1]))
		stem--;
	*(char *)mempcpy(name, text, length) = '\0';
	if (!glob || fnmatch(glob, name, FNM_CASEFOLD)) {
		name[stem] = '\0';
		if (glob ? fnmatch(glob, name, FNM_CASEFOLD) :
			   strcasecmp(name, "frame") && strcmp(name, "Choreographer#doFrame"))
			return NULL;
	}
	return series_get(frames, model_text(frames->model, text, stem ?: length), actor->who.pid);
}

static void on_mark_begun(void *self, struct mark *mark)
{
	const struct wait *last = mark->actor ? &mark->actor->wait : NULL;
	struct series *series;

	if (likely(!last || last->kind != WAIT_RUNNABLE || last->when.extent != EXTENT_WHOLE ||
		   when_length(&last->when) < DELAY_MIN_NS ||
		   mark->when.start - last->when.end > PROMPTLY_NS))
		return;
	series = series_named(self, mark->text, mark->length, mark->actor);
	if (series && last->when.start >= series->last.end)
		series->delay = (struct when){ last->when.start, mark->when.start };
}

static void on_mark(void *self, const struct mark *mark)
{
	struct shown_frame frame = { mark->when, mark->actor };
	struct series *series;

	if (mark->when.extent != EXTENT_WHOLE && mark->when.extent != EXTENT_BROKEN)
		return;
	series = series_named(self, mark->text, mark->length, mark->actor);
	if (!series)
		return;
	frame.series = &series->told;
	frame.interval_ns = end_interval(self, series, &mark->when);
	if (series->delay.end == mark->when.start)
		frame.delay_ns = when_length(&series->delay);
	series->has_spans = true;
	series_tell(self, series, &frame);
}

static void on_instant(void *self, const struct mark *mark)
{
	struct frames *frames = self;
	struct series *series = series_named(frames, mark->text, mark->length, mark->actor);
	struct shown_frame frame;

	if (!series || series->has_spans ||
	    !series_pass(frames, series, frames->model->event, &frame))
		return;
	frame.actor = mark->actor;
	series_tell(frames, series, &frame);
}

/* The part */

static struct frames *frames_new(struct model *model)
{
	struct frames *frames = model_alloc(model, sizeof(*frames));

	if (!frames)
		return NULL;
	frames->model = model;
	frames->series.value_size = sizeof(struct series);
	model_listen(model, mark_begun, on_mark_begun, frames);
	model_listen(model, mark, on_mark, frames);
	model_listen(model, instant, on_instant, frames);
	display_listen(frames);
	return frames;
}

void frames_bind(struct model *model)
{
	model->frames = model->frames ?: frames_new(model);
	if (model->frames)
		display_bind(model->frames);
}

void frames_finish(struct model *model)
{
	struct series *series;

	if (model->frames)
		map_for_each(series, &model->frames->series)
			display_tell(model->frames, series);
}

void frames_release(struct model *model)
{
	struct frames *frames = model->frames;
	struct series *series;

	if (!frames)
		return;
	map_for_each(series, &frames->series) {
		kept_event_free(series->delivery);
		free(series->intervals);
	}
	map_release(&frames->series);
	model_free(frames->scout);
	free(frames);
}
