// SPDX-License-Identifier: MIT
/* The stacks: what they weigh in all and at each moment, and those of waits. */
#include "consumer/present/page/gather/parts.h"

#define FLAME_BYTES (2 << 20) /* for all profiles together */
#define ENTRY_BYTES 3 /* what a text or a frame's number costs beside its own bytes */

static void on_weight(void *context, const struct path *path, enum weight weight, u64 start,
		      u64 end)
{
	struct gathering *gathering = context;
	const struct weighing weighing = { start, end, map_entry_of(path)->number, weight };

	spill_append(&gathering->timeline->weighings, &weighing, sizeof(weighing));
}

/* To count these would tell nothing that their own profiles do not. */
static bool is_for_a_profile(const struct rubato_item *event)
{
	const char *name = event->type->class->name;

	return !strcmp(name, PROFILE_SAMPLE) || !strcmp(name, WAIT_STACK) ||
	       !strcmp(name, WAKER_STACK);
}

static void on_event(void *self, const struct event *event)
{
	struct gathering *gathering = self;
	const struct path *path;

	if (likely(!event->item->attached_size) || !event->counts ||
	    !model_takes_task(gathering->model, event->actor) || is_for_a_profile(event->item))
		return;
	path = stacks_add_event(&gathering->profile.stacks, event->item, WEIGHT_COUNT, 1);
	if (path)
		on_weight(gathering, path, WEIGHT_COUNT, event->time, event->time);
}

/* A line for each function, the innermost first. */
static void put_frames(struct outbuf *text, const struct stacks *stacks, const struct path *path)
{
	for (size_t at = path ? path_depth(path) : 0; at--;) {
		const struct frame *frame = path_frame(stacks, path, at);

		if (!frame_is_code(frame))
			continue;
		outbuf_append(text, frame->name, strcspn(frame->name, "\n"));
		outbuf_append(text, "\n", 1);
	}
}

/* Its label has the waiter's stack, an empty line and the waker's. */
static void on_wait(void *context, const struct absence *absence, const struct path *path)
{
	struct gathering *gathering = context;
	struct timeline *timeline = gathering->timeline;
	struct stacks *stacks = &gathering->profile.stacks;
	const struct path *waker = waker_path(stacks, absence);
	u64 *memo = labels_memo(&timeline->labels, KEY_OF(path), KEY_OF(waker));
	struct outbuf text = { .fd = -1 };

	if (!*memo) {
		put_frames(&text, stacks, path);
		outbuf_append(&text, "\n", 1);
		put_frames(&text, stacks, waker);
		*memo = labels_add(&timeline->labels, "", text.data, text.length, LABEL_TEXT_MAX);
		model_fail(gathering->model, text.failure);
		outbuf_release(&text);
	}
	track_add(timeline, task_track(gathering, absence->actor), LANE_stacks,
		  slice_of(&absence->when, *memo));
}

void weights_listen(struct gathering *gathering)
{
	struct profile *profile = &gathering->profile;

	*profile = PROFILE_INIT;
	profile->stacks.by_thread = true;
	profile->weights = 1U << WEIGHT_CPU;
	if (profile_may_name_time(gathering->model))
		profile->weights |= PROFILE_BY_TIME;
	profile->on_wait = on_wait;
	profile->on_weight = on_weight;
	profile->context = gathering;
	profile_listen(profile, gathering->model);
	model_listen(gathering->model, event, on_event, gathering);
}

/* Rare stacks */

/* Marks the heaviest paths, as far as the room goes. */
static int keep_heaviest(const struct stacks *stacks, enum weight weight, size_t room, bool *kept,
			 bool *named)
{
	CLEANUP(free) struct ranked_path *ranked = stacks_rank(stacks, weight);
	size_t bytes = 0;

	if (!ranked)
		return -ENOMEM;
	for (size_t i = 0; ranked[i].path && bytes < room; i++) {
		const struct path *path = ranked[i].path;

		kept[map_entry_of(path)->number] = true;
		bytes += ENTRY_BYTES * (2 + path_depth(path));
		for (size_t at = 0; at < path_depth(path); at++) {
			u32 frame = path_frame_number(path, at);

			bytes += named[frame] ? 0 :
						stacks->frames.entries[frame]->size + ENTRY_BYTES;
			named[frame] = true;
		}
	}
	return 0;
}

/* Gives its weights to its thread's path for rare stacks, and returns the number of that. */
static u32 make_rare(struct stacks *stacks, struct path *path)
{
	struct trail trail = { 1, { path_frame_number(path, 0) } };
	struct path *rare;

	trail_add_label(stacks, &trail, LABEL_RARE);
	rare = stacks_path(stacks, &trail);
	if (!rare)
		return 0;
	for (enum weight weight = 0; weight < WEIGHTS; weight++)
		rare->weights[weight] += path->weights[weight];
	*path = (struct path){ 0 };
	return map_entry_of(rare)->number;
}

static int thin_out(struct timeline *timeline)
{
	struct stacks *stacks = &timeline->stacks;
	u32 count = stacks->paths.count;
	CLEANUP(free) bool *kept = calloc(count + stacks->frames.count + 1, sizeof(bool));
	size_t room = FLAME_BYTES / __builtin_popcount(timeline->weights);

	timeline->stand_ins = calloc(count + 1, sizeof(u32));
	if (!kept || !timeline->stand_ins)
		return -ENOMEM;
	for (enum weight weight = 0; weight < WEIGHTS; weight++)
		if (timeline->weights & 1U << weight &&
		    keep_heaviest(stacks, weight, room, kept, kept + count))
			return -ENOMEM;
	for (u32 i = 0; i < count; i++) {
		struct path *path = map_value(stacks->paths.entries[i]);
		bool stays = kept[i] || path_is_weightless(path) || !path_has_code(stacks, path);

		timeline->stand_ins[i] = stays ? i : make_rare(stacks, path);
	}
	return 0;
}

void weights_finish(struct gathering *gathering)
{
	struct timeline *timeline = gathering->timeline;
	struct profile *profile = &gathering->profile;
	const u64 *totals = profile->stacks.totals;

	profile_trim(profile, WEIGHT_OFFCPU);
	profile_trim(profile, WEIGHT_WALL);
	if (totals[WEIGHT_CPU])
		timeline->weights |= 1U << WEIGHT_CPU;
	if (profile->waits)
		timeline->weights |= 1U << WEIGHT_OFFCPU;
	if (timeline->weights && totals[WEIGHT_WALL])
		timeline->weights |= 1U << WEIGHT_WALL;
	if (totals[WEIGHT_COUNT])
		timeline->weights |= 1U << WEIGHT_COUNT;
	timeline->stacks = profile->stacks;
	profile->stacks = STACKS_INIT;
	cleanup_profile(profile);
	if (timeline->weights)
		model_fail(gathering->model, thin_out(timeline));
}
