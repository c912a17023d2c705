// SPDX-License-Identifier: MIT
#include "consumer/present/page/drawing.h"

#include <sys/param.h>

#define LABEL_BYTES (600 << 10) /* for each tier, once for the tasks and once for the rest */
#define FLAME_BYTES (2 << 20)
#define ENTRY_BYTES 3 /* what a text or a frame's number costs beside its own bytes */

/* Gives new numbers to the texts that are used, and writes only those. */
struct glossary {
	const struct map *table;
	u32 *numbers; /* by the table's; each is one more than its place in `used` */
	u32 *used;
	u32 count;
};

struct painter {
	struct data *data;
	const struct timeline *timeline;
	struct glossary labels;
	size_t label_bytes[TIERS];
};

static int glossary_init(struct glossary *glossary, const struct map *table)
{
	glossary->table = table;
	glossary->numbers = calloc(table->count + 1, 2 * sizeof(u32));
	glossary->used = glossary->numbers + table->count;
	return glossary->numbers ? 0 : -ENOMEM;
}

static void cleanup_glossary(struct glossary *glossary)
{
	free(glossary->numbers);
}

/* Adds what it costs to *bytes. */
static u32 glossary_use(struct glossary *glossary, u32 number, size_t *bytes)
{
	if (!glossary->numbers[number]) {
		glossary->used[glossary->count] = number;
		glossary->numbers[number] = ++glossary->count;
		*bytes += glossary->table->entries[number]->size + ENTRY_BYTES;
	}
	return glossary->numbers[number];
}

static void glossary_put(struct data *data, const char *key, const struct glossary *glossary)
{
	json_open(data->json, key, '[');
	json_string(data->json, NULL, "(name left out)");
	for (u32 i = 0; i < glossary->count; i++) {
		const struct map_entry *text = glossary->table->entries[glossary->used[i]];

		json_bytes(data->json, NULL, text->key, text->size);
	}
	json_close(data->json, ']');
}

static u32 use_label(struct painter *painter, const struct slice *slice)
{
	size_t *bytes = &painter->label_bytes[slice->tier];

	return *bytes < LABEL_BYTES ? glossary_use(&painter->labels, slice->value, bytes) :
				      painter->labels.numbers[slice->value];
}

/*
 * For each slice: the time since the last one ended, its length, and twice its value. If that has
 * 1 added, it is merged, and its count and its mean level in thousandths follow.
 */
static void put_lane(struct painter *painter, const char *key, const struct slices *lane,
		     bool labelled)
{
	struct data *data = painter->data;
	u64 time = painter->timeline->start;

	json_open(data->json, key, '"');
	for (const struct slice *slice = lane->items; slice && slice < lane->items + lane->count;
	     slice++) {
		u64 value = labelled ? use_label(painter, slice) : slice->value;
		u64 start = MAX(time, slice->start), length = MAX(start, slice->end) - start;

		data_pack(data, start - time);
		data_pack(data, length);
		data_pack(data, 2 * value + (slice->count > 1));
		if (slice->count > 1) {
			data_pack(data, slice->count);
			data_pack(data, (u64)(1000 * slice->amount / (double)MAX(length, 1) + 0.5));
		}
		time = start + length;
	}
	json_close(data->json, '"');
}

static void put_cpus(struct painter *painter)
{
	static const char *const keys[CPU_LANES] = { "tasks", "irqs", "softirqs",
						     "lost",  "khz",  "limit" };

	json_open(painter->data->json, "cpus", '[');
	for (size_t number = 0; number < painter->timeline->cpu_count; number++) {
		const struct timeline_cpu *cpu = &painter->timeline->cpus[number];

		if (!cpu->shown)
			continue;
		json_open(painter->data->json, NULL, '{');
		json_signed(painter->data->json, "number", number);
		for (int lane = 0; lane < CPU_LANES; lane++)
			put_lane(painter, keys[lane], &cpu->lanes[lane], lane < CPU_KHZ);
		json_close(painter->data->json, '}');
	}
	json_close(painter->data->json, ']');
}

static void put_spans(struct painter *painter, const char *key, const struct timeline_spans *spans)
{
	json_open(painter->data->json, key, '{');
	json_signed(painter->data->json, "leftOut", spans->left_out);
	json_open(painter->data->json, "lanes", '[');
	for (int depth = 0; depth < TIMELINE_DEPTH && spans->lanes[depth].count; depth++)
		put_lane(painter, NULL, &spans->lanes[depth], true);
	json_close(painter->data->json, ']');
	json_close(painter->data->json, '}');
}

static void put_task(struct painter *painter, const struct timeline_task *task)
{
	static const char *const keys[TASK_LANES] = { "running", "woken", "preempted", "blocked",
						      "calls" };
	struct data *data = painter->data;

	json_open(data->json, NULL, '{');
	json_signed(data->json, "tid", task->task.tid);
	json_string(data->json, "comm", task->task.comm);
	json_signed(data->json, "ran", task->running_ns);
	for (int lane = 0; lane < TASK_LANES; lane++)
		put_lane(painter, keys[lane], &task->lanes[lane], lane != TASK_RUNNING);
	json_close(data->json, '}');
}

int drawing_put_timeline(struct data *data, const struct timeline *timeline)
{
	static const char *const keys[WHOLE_LANES] = { "marks", "messages", "paused", "suspended" };
	struct painter painter = { data, timeline };
	int ret = glossary_init(&painter.labels, &timeline->labels);

	if (ret)
		return ret;
	json_open(data->json, "timeline", '{');
	data_time(data, "start", timeline->start);
	data_time(data, "end", timeline->end);
	json_signed(data->json, "scheduled", timeline->scheduled);
	json_signed(data->json, "topKhz", timeline->top_khz);
	put_cpus(&painter);
	put_spans(&painter, "marked", &timeline->marked);
	put_spans(&painter, "requests", &timeline->requests);
	for (int lane = 0; lane < WHOLE_LANES; lane++)
		put_lane(&painter, keys[lane], &timeline->lanes[lane], true);
	memset(painter.label_bytes, 0, sizeof(painter.label_bytes));
	json_open(data->json, "tasks", '[');
	for (size_t i = 0; i < timeline->task_count; i++)
		put_task(&painter, timeline->tasks[i]);
	json_close(data->json, ']');
	json_signed(data->json, "tasksLeftOut", timeline->tasks_left_out);
	glossary_put(data, "labels", &painter.labels);
	json_close(data->json, '}');
	cleanup_glossary(&painter.labels);
	return 0;
}

/* For each path: its weight, its depth and its frames. The lightest may be left out. */
static int put_profile(struct data *data, const struct stacks *stacks, enum weight weight,
		       struct glossary *frames, size_t room)
{
	static const struct {
		const char *title;
		const char *unit;
	} kinds[] = {
		[WEIGHT_CPU] = { "CPU", "samples" },
		[WEIGHT_OFFCPU] = { "Off-CPU", "ns" },
		[WEIGHT_WALL] = { "Wall clock", "ns" },
		[WEIGHT_COUNT] = { "Events", "events" },
	};
	CLEANUP(free) struct ranked_path *ranked = stacks_rank(stacks, weight);
	u64 left_out = stacks->totals[weight];
	size_t bytes = 0;

	if (!ranked)
		return -ENOMEM;
	json_open(data->json, NULL, '{');
	json_string(data->json, "title", kinds[weight].title);
	json_string(data->json, "unit", kinds[weight].unit);
	json_open(data->json, "paths", '"');
	for (size_t i = 0; ranked[i].path && bytes < room; i++) {
		const struct path *path = ranked[i].path;

		data_pack(data, ranked[i].weight);
		data_pack(data, path_depth(path));
		for (size_t at = 0; at < path_depth(path); at++)
			data_pack(data, glossary_use(frames, path_frame_number(path, at), &bytes));
		bytes += ENTRY_BYTES * (2 + path_depth(path));
		left_out -= ranked[i].weight;
	}
	json_close(data->json, '"');
	json_signed(data->json, "leftOut", left_out);
	json_close(data->json, '}');
	return 0;
}

int drawing_put_flame(struct data *data, const struct timeline *timeline)
{
	CLEANUP(glossary) struct glossary frames = { 0 };
	int ret = glossary_init(&frames, &timeline->stacks.frames);

	if (ret)
		return ret;
	json_open(data->json, "flame", '{');
	json_open(data->json, "profiles", '[');
	for (enum weight weight = 0; !ret && weight <= WEIGHT_COUNT; weight++)
		if (timeline->weights & 1U << weight)
			ret = put_profile(data, &timeline->stacks, weight, &frames,
					  FLAME_BYTES / __builtin_popcount(timeline->weights));
	json_close(data->json, ']');
	glossary_put(data, "frames", &frames);
	json_close(data->json, '}');
	return ret;
}
