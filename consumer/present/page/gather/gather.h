/* SPDX-License-Identifier: MIT */
/* Filling a timeline. */
#ifndef RUBATO_GATHER_GATHER_H
#define RUBATO_GATHER_GATHER_H

#include "consumer/present/page/gather/timeline.h"

/*
 * Of the request it takes the trace, the selection and on_progress, during which the timeline may be
 * read. Of the selection, only the window, the CPUs and the tasks count. The tasks in the findings of
 * `report`, which may be NULL, are sure to keep their tracks.
 */
int timeline_gather(struct timeline *timeline, const struct report_request *request,
		    const struct report *report, struct error *error);

#endif
