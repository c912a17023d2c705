/* SPDX-License-Identifier: MIT */
/* Whether a frame was late, and which part of its critical path made it so. */
#ifndef RUBATO_PATH_LATE_H
#define RUBATO_PATH_LATE_H

#include "consumer/analysis/path/paths.h"
#include "consumer/model/graphics/frames.h"

enum frame_verdict {
	FRAME_ON_TIME,
	FRAME_LATE,
	FRAME_PAUSE /* there was nothing to draw */
};

struct lateness {
	struct when when; /* with the delay before the frame */
	const struct split *path; /* or NULL; it holds as paths_split()'s does */
	u32 blamed; /* among its shares */
};

/* For a whole one, as it is told. */
enum frame_verdict frame_judge(struct paths *paths, const struct shown_frame *frame,
			       struct lateness *late);

#endif
