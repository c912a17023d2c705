// SPDX-License-Identifier: MIT
/* The tracks of counters, frames and the GPU's rings. */
#include "consumer/model/counters.h"
#include "consumer/model/graphics/frames.h"
#include "consumer/present/page/gather/parts.h"

#define SERIES_MAX 4096

/* By the address that the model has for it. Its track is NULL if there are too many. */
static struct level *series_of(struct gathering *gathering, const void *series, const char *kind,
			       const char *name)
{
	struct timeline *timeline = gathering->timeline;
	struct level *level = model_row(gathering->model, &gathering->series,
					MAP_KEY(KEY_OF(series)));
	u32 number = level ? map_entry_of(level)->number : 0;

	if (!level || level->track)
		return level;
	if (number >= SERIES_MAX) {
		timeline->series_left_out = gathering->series.count - SERIES_MAX;
		return NULL;
	}
	level->track = timeline_track(timeline, kind, "%s%u", kind, number);
	if (!level->track)
		return NULL;
	level->track->title = timeline_label(timeline, "", name);
	level->track->is_hidden = true;
	return level;
}

static void on_counter(void *self, const struct counter_sample *sample)
{
	const struct counter_track *counter = sample->track;
	struct gathering *gathering = self;
	const struct event *event = gathering->model->event;
	struct level *level = series_of(gathering, counter, "counter", counter->name);

	if (!level)
		return;
	level->track->pid = counter->pid;
	level->track->is_hidden &= counter->pid >= 0 &&
				   !model_takes_task(gathering->model, event->actor);
	if (!level->track->unit && *counter->unit)
		level->track->unit = timeline_label(gathering->timeline, "", counter->unit);
	level_change(
		gathering->timeline, level, LANE_counter,
		(struct level){ level->track, true, sample->time, event->error, sample->value });
}

static void on_frame(void *self, const struct shown_frame *frame)
{
	struct gathering *gathering = self;
	struct timeline *timeline = gathering->timeline;
	const struct frame_series *series = frame->series;
	const struct track *task = frame->actor ? task_track(gathering, frame->actor) : NULL;
	struct level *level = series_of(gathering, series, "frames", series->name);
	struct slice slice = slice_of(&frame->when, 0);

	if (!level || frame->when.extent != EXTENT_WHOLE)
		return;
	level->track->pid = series->task.serial ? series->task.pid : -1;
	level->track->is_hidden &= !model_takes_task(gathering->model, frame->actor);
	slice.value = timeline_label(timeline, task ? task->key : "", series->name);
	track_stack(timeline, level->track, frame_is_long(frame) ? LANE_late : LANE_frames, &slice);
}

static void on_gpu_job(void *self, const struct gpu_job *job)
{
	struct gathering *gathering = self;
	struct level *level = series_of(gathering, job->ring, "gpu", job->ring);
	u64 owner = task_label(gathering, &job->owner);

	if (!level || job->when.extent == EXTENT_BROKEN)
		return;
	level->track->is_hidden = false;
	track_add(gathering->timeline, level->track, LANE_jobs, slice_of(&job->when, owner));
}

void series_listen(struct gathering *gathering)
{
	gathering->series.value_size = sizeof(struct level);
	model_listen(gathering->model, counter, on_counter, gathering);
	model_listen(gathering->model, frame, on_frame, gathering);
	model_listen(gathering->model, gpu_job, on_gpu_job, gathering);
}

void series_finish(struct gathering *gathering)
{
	struct timeline *timeline = gathering->timeline;
	struct level *level;

	map_for_each(level, &gathering->series)
		level_change(timeline, level, LANE_counter,
			     (struct level){ .since = timeline->end });
	map_release(&gathering->series);
}
