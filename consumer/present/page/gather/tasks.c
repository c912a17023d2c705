// SPDX-License-Identifier: MIT
/* The tasks' tracks: their names, and which of very many are kept. */
#include "consumer/present/page/gather/parts.h"

static u64 format_task(struct timeline *timeline, const char *link, const struct who *who)
{
	char text[TIMELINE_LABEL_MAX];

	snprintf(text, sizeof(text), "%s (%d)", who->comm, who->tid);
	return timeline_label(timeline, link, text);
}

static struct track *new_track(struct timeline *timeline, s32 tid)
{
	struct track *track = timeline_track(timeline, "task", "t%d", tid);

	for (unsigned int turn = 2; track && track->is_task; turn++)
		track = timeline_track(timeline, "task", "t%d-%u", tid, turn);
	if (!track)
		return NULL;
	track->is_task = track->is_hidden = true;
	track->id = tid;
	return track;
}

static void add_name(struct timeline *timeline, struct track *track, const char *comm, u64 since)
{
	u64 label = name_label(timeline, comm);

	if (!label || (track->name_count && track->names[track->name_count - 1].label == label))
		return;
	if (track->name_count == TRACK_NAMES_MAX)
		track->names[TRACK_NAMES_MAX - 2].label = name_label(timeline, "…");
	else
		track->name_count++;
	track->names[track->name_count - 1].label = label;
	track->names[track->name_count - 1].since = MAX(since, timeline->start);
}

struct track *task_make_track(struct gathering *gathering, const struct actor *actor)
{
	struct follower *follower = follower_of(gathering, actor);
	struct timeline *timeline = gathering->timeline;
	struct track *track;

	follower->comm = actor->who.comm;
	if (actor_is_idle(actor))
		return NULL;
	if (!follower->track)
		follower->track = new_track(timeline, actor->who.tid);
	track = follower->track;
	if (!track)
		return NULL;
	track->pid = actor->who.pid;
	track->is_hidden &= !actor->selected;
	if (actor->who.pid >= 0)
		add_name(timeline, track, actor->who.comm, follower->told_until);
	follower->label = format_task(timeline, track->key, &actor->who);
	return track;
}

u64 task_label(struct gathering *gathering, const struct who *who)
{
	const struct actor *actor = actor_find(gathering->model, who);
	const struct track *track = actor ? task_track(gathering, actor) : NULL;

	if (track && actor->who.comm == who->comm)
		return follower_of(gathering, actor)->label;
	return who->tid ? format_task(gathering->timeline, track ? track->key : "", who) : 0;
}

/* A stall's victim may have run very little. */
static int compare_worth(const void *left, const void *right)
{
	const struct track *a = *(void *const *)left, *b = *(void *const *)right;
	u64 first = a->running_ns + a->held_ns, second = b->running_ns + b->held_ns;

	if (a->is_hidden != b->is_hidden)
		return a->is_hidden ? 1 : -1;
	if (first != second)
		return first > second ? -1 : 1;
	return track_compare_busiest(left, right);
}

static void trim(struct gathering *gathering)
{
	struct timeline *timeline = gathering->timeline;
	CLEANUP(free) struct track **tracks = calloc(timeline->tracks.count, sizeof(void *));
	struct track *track;
	size_t count = 0;

	if (!tracks) {
		model_fail(gathering->model, -ENOMEM);
		return;
	}
	map_for_each(track, &timeline->tracks)
		if (track->is_complete)
			tracks[count++] = track;
	qsort(tracks, count, sizeof(void *), compare_worth);
	for (size_t i = TIMELINE_TASKS_MAX; i < count; i++) {
		if (track_is_in_finding(tracks[i], gathering->report))
			continue;
		timeline->tasks_dropped += !tracks[i]->is_hidden;
		timeline_drop_track(timeline, tracks[i]);
	}
	gathering->complete_tasks = TIMELINE_TASKS_MAX;
}

static void on_forget(void *self, struct actor *actor)
{
	struct gathering *gathering = self;
	struct follower *follower = follower_of(gathering, actor);

	/* A lock's holder may sleep all through the window, and still needs a row. */
	if (!actor->ended || follower->track)
		task_track(gathering, actor);
	if (!follower->track)
		return;
	TAKE(follower->track)->is_complete = true;
	if (++gathering->complete_tasks >= 2 * TIMELINE_TASKS_MAX)
		trim(gathering);
}

void tasks_listen(struct gathering *gathering)
{
	model_listen(gathering->model, forget, on_forget, gathering);
}
