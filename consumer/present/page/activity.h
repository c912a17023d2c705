/* SPDX-License-Identifier: MIT */
/* Fills a timeline's lanes of runs, waits, interrupts and syscalls, and chooses the tasks' rows. */
#ifndef RUBATO_PAGE_ACTIVITY_H
#define RUBATO_PAGE_ACTIVITY_H

#include "consumer/present/page/timeline.h"

/* Starts zeroed, but for the first two. */
struct activity {
	struct timeline *timeline;
	struct model *model;
	struct place place;
	struct map featured; /* the tids in findings */
	struct map interrupts; /* the label of each */
	size_t trim_at; /* so many rows */
};

void activity_listen(struct activity *activity, const struct report *report);
/* After the model has run, even if that failed. */
void activity_finish(struct activity *activity);

#endif
