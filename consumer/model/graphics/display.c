// SPDX-License-Identifier: MIT
/*
 * A display's frames. The kernel tells a client of each flip, and the task that this wakes is the
 * one that draws. So a frame is told only at the next, when that task and its waits are known.
 */
#include "consumer/model/graphics/series.h"

struct delivery {
	s64 file;
	s64 crtc;
};

/* In each CPU. */
struct last_delivery {
	struct occasion occasion;
	struct series *series; /* NULL once it has woken somebody */
};

void display_tell(struct frames *frames, struct series *series)
{
	struct shown_frame frame = series->untold;

	if (!TAKE(series->untold.series))
		return;
	frame.actor = actor_find(frames->model, &series->told.task);
	series_tell(frames, series, &frame);
}

static void on_delivery(void *self, const struct event *event, const void *fields)
{
	const struct delivery *delivery = fields;
	struct frames *frames = self;
	struct model *model = frames->model;
	struct last_delivery *last = cpu_data(event->cpu, frames->place);
	struct shown_frame frame;
	struct series *series;
	char name[32];

	snprintf(name, sizeof(name), "display %d", (int)delivery->crtc);
	series = series_get(frames, model_string(model, name), delivery->file);
	if (!series)
		return;
	display_tell(frames, series);
	if (series_pass(frames, series, event, &frame)) {
		if (frame.when.extent == EXTENT_WHOLE)
			span_end(model, SPAN_FRAME, series->delivery, &frame.when, NULL);
		series->untold = frame;
	}
	span_begin(model, 1U << SPAN_FRAME, &series->delivery, event, NULL);
	*last = (struct last_delivery){ occasion_of(event), series };
}

static void on_wake(void *self, const struct wait *wait)
{
	struct frames *frames = self;
	const struct event *event = frames->model->event;
	struct last_delivery *last = cpu_data(event->cpu, frames->place);

	if (likely(!last->series) || wait->actor->of_kernel)
		return;
	if (occasion_leads_to(&last->occasion, event))
		last->series->told.task = wait->actor->who;
	last->series = NULL;
}

void display_listen(struct frames *frames)
{
	frames->place = model_reserve(frames->model, 0, sizeof(struct last_delivery));
	if (model_has(frames->model, DISPLAY_DELIVERY, NULL))
		model_listen(frames->model, wake, on_wake, frames);
}

void display_bind(struct frames *frames)
{
	static const struct event_field fields[] = { NUMBER_FIELD(delivery, file),
						     NUMBER_FIELD(delivery, crtc),
						     { 0 } };

	model_on(frames->model, DISPLAY_DELIVERY, fields, on_delivery, frames);
}
