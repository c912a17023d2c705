// SPDX-License-Identifier: MIT
/* The stacks, and their weights. Paths go by their numbers in the timeline's stacks. */
#include "consumer/present/page/answer/answer.h"

#define KINDS (WEIGHT_COUNT + 1)
#define WEIGHINGS_MAX 400000 /* in a file */
#define BATCH 1024

/* Gives new numbers to the paths and frames that are still in use. Each is one more than its place. */
struct numbering {
	u32 *paths;
	u32 *frames;
	u32 path_count;
};

static void cleanup_numbering(struct numbering *numbering)
{
	free(numbering->paths);
}

static const struct path *path_at(const struct stacks *stacks, u32 number)
{
	return map_value(stacks->paths.entries[number]);
}

/* In a range that has none of its thread's samples, it gets the thread's time on a CPU. */
static bool stands_for_runs(const struct stacks *stacks, const struct path *path)
{
	return path_frame_number(path, path_depth(path) - 1) + 1 == stacks->labels[LABEL_NO_SAMPLE];
}

static bool number_all(struct data *data, struct numbering *numbering)
{
	const struct stacks *stacks = &data->timeline->stacks;
	u32 count = data->timeline->weights ? stacks->paths.count : 0, frames = 0;

	numbering->paths = calloc(stacks->paths.count + stacks->frames.count + 1, sizeof(u32));
	if (!numbering->paths) {
		data_fail(data, -ENOMEM);
		return false;
	}
	numbering->frames = numbering->paths + stacks->paths.count;
	for (u32 i = 0; i < count; i++) {
		const struct path *path = path_at(stacks, i);

		if (path_is_weightless(path) && !stands_for_runs(stacks, path))
			continue;
		numbering->paths[i] = ++numbering->path_count;
		for (size_t at = 0; at < path_depth(path); at++)
			numbering->frames[path_frame_number(path, at)] = 1;
	}
	for (u32 i = 0; i < stacks->frames.count; i++)
		numbering->frames[i] = numbering->frames[i] ? ++frames : 0;
	return true;
}

/* For each: its four weights, its depth and its frames. */
static void put_paths(struct data *data, const struct numbering *numbering)
{
	const struct stacks *stacks = &data->timeline->stacks;

	json_open(data->json, "paths", '"');
	for (u32 i = 0; i < stacks->paths.count; i++) {
		const struct path *path = path_at(stacks, i);

		if (!numbering->paths[i])
			continue;
		for (enum weight weight = 0; weight < KINDS; weight++)
			data_pack(data, path->weights[weight]);
		data_pack(data, path_depth(path));
		for (size_t at = 0; at < path_depth(path); at++)
			data_pack(data, numbering->frames[path_frame_number(path, at)] - 1);
	}
	json_close(data->json, '"');
}

void answer_flame(struct data *data)
{
	const struct map *frames = &data->timeline->stacks.frames;
	CLEANUP(numbering) struct numbering numbering = { 0 };

	if (!number_all(data, &numbering))
		return;
	json_open(data->json, "flame", '{');
	json_open(data->json, "weights", '[');
	for (enum weight weight = 0; weight < KINDS; weight++)
		if (data->timeline->weights & 1U << weight)
			json_unsigned(data->json, NULL, weight);
	json_close(data->json, ']');
	put_paths(data, &numbering);
	json_open(data->json, "frames", '[');
	for (u32 i = 0; i < frames->count; i++)
		if (numbering.frames[i])
			json_bytes(data->json, NULL, frames->entries[i]->key,
				   frames->entries[i]->size);
	json_close(data->json, ']');
	json_close(data->json, '}');
}

static u64 weighing_count(const struct timeline *timeline)
{
	return timeline->weights ? spill_size(&timeline->weighings) / sizeof(struct weighing) : 0;
}

/* Each comes with its slot: its path's new number times four, and its weight. */
static void visit_weighings(struct timeline *timeline, const struct numbering *numbering,
			    void (*visit)(void *context, const struct weighing *weighing, u64 slot),
			    void *context)
{
	struct weighing batch[BATCH];

	for (u64 done = 0, all = weighing_count(timeline); done < all; done += BATCH) {
		size_t count = MIN(all - done, BATCH);

		if (!spill_read(&timeline->weighings, done * sizeof(*batch), batch,
				count * sizeof(*batch)))
			return;
		for (size_t i = 0; i < count; i++) {
			u64 number = numbering->paths[timeline->stand_ins[batch[i].path]];

			if (number)
				visit(context, &batch[i], (number - 1) * KINDS + batch[i].weight);
		}
	}
}

struct summing {
	u64 from;
	u64 to;
	u64 *sums;
};

static void add_up(void *context, const struct weighing *weighing, u64 slot)
{
	struct summing *summing = context;

	if (weighing->end > weighing->start)
		summing->sums[slot] += overlap(weighing->start, weighing->end, summing->from,
					       summing->to);
	else
		summing->sums[slot] += weighing->start >= summing->from &&
				       weighing->end <= summing->to;
}

void answer_sums(struct data *data, u64 from, u64 to)
{
	CLEANUP(numbering) struct numbering numbering = { 0 };
	CLEANUP(free) u64 *sums = NULL;

	if (!number_all(data, &numbering))
		return;
	sums = calloc(numbering.path_count + 1, KINDS * sizeof(*sums));
	if (!sums) {
		data_fail(data, -ENOMEM);
		return;
	}
	visit_weighings(data->timeline, &numbering, add_up, &(struct summing){ from, to, sums });
	json_open(data->json, "sums", '"');
	for (size_t i = 0; i < (size_t)numbering.path_count * KINDS; i++)
		data_pack(data, sums[i]);
	json_close(data->json, '"');
}

struct packing {
	struct data *data;
	u64 time;
};

/* Its slot; twice the time from the last one's end to its own, and 1 if that goes back; its length. */
static void put_weighing(void *context, const struct weighing *weighing, u64 slot)
{
	struct packing *packing = context;
	u64 end = weighing->end;

	data_pack(packing->data, slot);
	data_pack(packing->data,
		  end < packing->time ? 2 * (packing->time - end) + 1 : 2 * (end - packing->time));
	data_pack(packing->data, end - weighing->start);
	packing->time = end;
}

void answer_weighings(struct data *data)
{
	CLEANUP(numbering) struct numbering numbering = { 0 };

	if (weighing_count(data->timeline) > WEIGHINGS_MAX || !number_all(data, &numbering))
		return;
	json_open(data->json, "weighings", '"');
	visit_weighings(data->timeline, &numbering, put_weighing,
			&(struct packing){ data, data->origin });
	json_close(data->json, '"');
}
