// SPDX-License-Identifier: MIT
#include "consumer/present/page/gather/timeline.h"

#include <stdarg.h>

#define LANE_TYPE(name, pool, has_levels) { #name, pool, has_levels },
const struct lane_type lane_types[LANES] = { LANE_KINDS(LANE_TYPE) };

struct timeline *timeline_new(void)
{
	struct timeline *timeline = calloc(1, sizeof(*timeline));

	if (!timeline)
		return NULL;
	timeline->tracks.value_size = sizeof(struct track);
	timeline->lanes.spill = timeline->weighings = SPILL_INIT;
	timeline->stacks = STACKS_INIT;
	labels_init(&timeline->labels);
	return timeline;
}

static void release_track(struct timeline *timeline, struct track *track)
{
	for (enum lane_kind kind = 0; kind < LANES; kind++) {
		for (u32 depth = 0; depth < track->depths[kind]; depth++)
			lane_release(&timeline->lanes, &track->lanes[kind][depth]);
		free(track->lanes[kind]);
	}
}

void timeline_free(struct timeline *timeline)
{
	struct track *track;

	if (!timeline)
		return;
	map_for_each(track, &timeline->tracks)
		release_track(timeline, track);
	map_release(&timeline->tracks);
	spill_release(&timeline->lanes.spill);
	spill_release(&timeline->weighings);
	labels_release(&timeline->labels);
	cleanup_stacks(&timeline->stacks);
	free(timeline->stand_ins);
	free(timeline);
}

int timeline_failure(const struct timeline *timeline)
{
	if (timeline->lanes.spill.failure)
		return timeline->lanes.spill.failure;
	if (timeline->labels.spill.failure)
		return timeline->labels.spill.failure;
	if (timeline->stacks.failed)
		return -ENOMEM;
	return timeline->weighings.failure;
}

struct track *timeline_track(struct timeline *timeline, const char *kind, const char *format, ...)
{
	char key[LABEL_LINK_SIZE];
	struct track *track;
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(key, sizeof(key), format, arguments);
	va_end(arguments);
	track = model_row(timeline->model, &timeline->tracks, key, strlen(key));
	if (track && !track->key)
		*track = (struct track){ map_entry_of(track)->key, kind, .id = -1, .pid = -1 };
	return track;
}

void timeline_drop_track(struct timeline *timeline, struct track *track)
{
	release_track(timeline, track);
	map_remove(&timeline->tracks, map_entry_of(track));
}

static bool deepen(struct timeline *timeline, struct track *track, enum lane_kind kind, u32 depth)
{
	struct slices *lanes;

	if (depth >= TIMELINE_DEPTH_MAX) {
		track->left_out++;
		return false;
	}
	lanes = reallocarray(track->lanes[kind], depth + 1, sizeof(*lanes));
	if (!lanes) {
		model_fail(timeline->model, -ENOMEM);
		return false;
	}
	track->lanes[kind] = lanes;
	while (track->depths[kind] <= depth)
		lanes[track->depths[kind]++] = (struct slices){ lane_types[kind].has_levels };
	return true;
}

void track_add_at(struct timeline *timeline, struct track *track, enum lane_kind kind, u32 depth,
		  const struct slice *slice)
{
	if (!track || !timeline_shows(timeline, slice->start, slice->end))
		return;
	if (unlikely(depth >= track->depths[kind]) && !deepen(timeline, track, kind, depth))
		return;
	lane_add(&timeline->lanes, &track->lanes[kind][depth], slice);
}

void track_stack(struct timeline *timeline, struct track *track, enum lane_kind kind,
		 const struct slice *slice)
{
	u32 depth = 0;

	while (track && depth < track->depths[kind] && track->lanes[kind][depth].end > slice->start)
		depth++;
	track_add_at(timeline, track, kind, depth < TIMELINE_OVERLAP_MAX ? depth : UINT32_MAX,
		     slice);
}

int track_compare_busiest(const void *left, const void *right)
{
	const struct track *a = *(void *const *)left, *b = *(void *const *)right;

	if (a->running_ns != b->running_ns)
		return a->running_ns > b->running_ns ? -1 : 1;
	if (a->id != b->id)
		return a->id < b->id ? -1 : 1;
	return strcmp(a->key, b->key);
}

static bool finding_names(const struct report_finding *finding, s32 tid)
{
	for (size_t i = 0; i < finding->chain_length; i++)
		if (finding->chain[i].tid == tid)
			return true;
	for (size_t i = 0; i < finding->path_length; i++)
		if (finding->path[i].task.tid == tid)
			return true;
	return finding->victim.tid == tid || finding->culprit.tid == tid;
}

bool track_is_in_finding(const struct track *track, const struct report *report)
{
	for (size_t i = 0; report && i < report->finding_count; i++)
		if (finding_names(&report->findings[i], track->id))
			return true;
	return false;
}
