/* SPDX-License-Identifier: MIT */
/* What the sources of frames share. */
#ifndef RUBATO_GRAPHICS_SERIES_H
#define RUBATO_GRAPHICS_SERIES_H

#include "consumer/model/graphics/frames.h"
#include "consumer/model/parts.h"

struct series {
	struct frame_series told;
	struct when last; /* the end of the latest frame; 0 before the first */

	/* Of named ones. */
	bool has_spans;
	struct when delay; /* before the last that was delayed */

	/* Of a display. */
	struct kept_event *delivery;
	struct shown_frame untold; /* if it has a series */

	/* While reading ahead: every `stride`th interval. */
	u64 *intervals;
	u32 interval_count;
	u32 stride;
	u64 seen;
};

struct frames {
	struct model *model;
	struct place place; /* in each CPU, for display.c */
	struct map series;
	struct model *scout; /* that has read ahead, or NULL */
};

/* NULL on failure. The name is from model_text(). */
struct series *series_get(struct frames *frames, const char *name, u64 owner);
/* The frame that ends at that event, and began where the last one ended. Returns false if none did. */
bool series_pass(struct frames *frames, struct series *series, const struct event *event,
		 struct shown_frame *frame);
void series_tell(struct frames *frames, struct series *series, const struct shown_frame *frame);

/* display.c */
void display_listen(struct frames *frames);
void display_bind(struct frames *frames);
void display_tell(struct frames *frames, struct series *series);

#endif
