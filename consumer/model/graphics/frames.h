/* SPDX-License-Identifier: MIT */
/* The frames that programs draw and displays show, and the GPU's jobs: see docs/frames.md. */
#ifndef RUBATO_GRAPHICS_FRAMES_H
#define RUBATO_GRAPHICS_FRAMES_H

#include "consumer/model/model.h"

/* One process's frames of one name, or one client's on one display. It lasts as the model does. */
struct frame_series {
	const char *name;
	struct who task; /* that drew the latest, or nobody */
	u64 period_ns; /* what a frame should take */
	u64 limit_ns; /* what it may take */
};

/* Only whole and broken ones are told. */
struct shown_frame {
	struct when when;
	struct actor *actor; /* or NULL */
	const struct frame_series *series;
	u64 delay_ns; /* for which its thread waited for a CPU, to begin it */
	u64 interval_ns; /* since the end of the one before, or 0 */
	bool is_between; /* it is all the time between two moments, so it may hold a pause */
};

static inline bool frame_is_long(const struct shown_frame *frame)
{
	return frame->delay_ns + when_length(&frame->when) > frame->series->limit_ns;
}

/* Whether the selection takes it. */
static inline bool frame_counts(const struct model *model, const struct shown_frame *frame)
{
	return frame->when.end > model->start && frame->when.end <= model->end &&
	       model_takes_task(model, frame->actor);
}

/* The time for which a job had one of a GPU's rings. Those of one ring never overlap. */
struct gpu_job {
	struct when when;
	const char *ring;
	struct who owner; /* that submitted it, or nobody */
	u64 queued_ns; /* before that, since it was submitted; or 0 */
};

#endif
