// SPDX-License-Identifier: MIT
#include "consumer/analysis/path/late.h"

/* With no path, only its length can tell a pause from a late frame. */
#define PAUSE_NS NS_PER_SECOND

/* A thread that is ready early sleeps until the next beat. */
static bool is_rest(const struct shown_frame *frame, const struct share *share)
{
	return share->cause == CAUSE_SLEEPING &&
	       (frame->is_between || share->ns < frame->series->period_ns);
}

/* Work that would have been done in time is not to blame, if a hold-up alone explains the rest. */
static u32 find_blame(const struct shown_frame *frame, const struct split *path, u64 busy_ns)
{
	u64 period = frame->series->period_ns;
	u32 first = 0;

	while (first < path->count && is_rest(frame, &path->shares[first]))
		first++;
	if (first == path->count)
		return 0;
	if (path->shares[first].cause != CAUSE_RUNNING || busy_ns <= period)
		return first;
	for (u32 i = first; i < path->count && path->shares[i].ns >= busy_ns - period; i++)
		if (!cause_is_own(path->shares[i].cause))
			return i;
	return first;
}

enum frame_verdict frame_judge(struct paths *paths, const struct shown_frame *frame,
			       struct lateness *late)
{
	const struct split *path;
	u64 busy_ns = 0;

	*late = (struct lateness){ frame->when };
	late->when.start -= frame->delay_ns;
	if (!frame_is_long(frame))
		return FRAME_ON_TIME;
	if (!frame->actor || !paths->model->has.switches)
		return frame->is_between && when_length(&frame->when) > PAUSE_NS ? FRAME_PAUSE :
										   FRAME_LATE;
	paths_catch_up(paths, frame->actor);
	path = paths_split(paths, frame->actor, late->when.start, late->when.end);
	for (u32 i = 0; i < path->count; i++)
		busy_ns += is_rest(frame, &path->shares[i]) ? 0 : path->shares[i].ns;
	if (frame->is_between && busy_ns <= frame->series->period_ns)
		return FRAME_PAUSE;
	late->path = path->count ? path : NULL;
	late->blamed = find_blame(frame, path, busy_ns);
	return FRAME_LATE;
}
