// SPDX-License-Identifier: MIT
/* The tracks, without their slices. */
#include "common/version.h"
#include "consumer/present/page/answer/answer.h"

static bool has_slices(const struct track *track)
{
	for (enum lane_kind kind = 0; kind < LANES; kind++)
		if (track->depths[kind])
			return true;
	return false;
}

static int compare_keys(const void *left, const void *right)
{
	return strverscmp((*(struct track *const *)left)->key,
			  (*(struct track *const *)right)->key);
}

int cast_choose(const struct timeline *timeline, const struct report *report, size_t tasks,
		struct cast *cast)
{
	struct track **tracks = calloc(timeline->tracks.count + 1, sizeof(void *)), *track;
	size_t count = 0, first_task, plain = 0;

	if (!tracks)
		return -ENOMEM;
	map_for_each(track, &timeline->tracks)
		if (!track->is_task && !track->is_hidden && (track->id >= 0 || has_slices(track)))
			tracks[count++] = track;
	first_task = count;
	map_for_each(track, &timeline->tracks)
		if (track->is_task)
			tracks[count++] = track;
	qsort(tracks, first_task, sizeof(void *), compare_keys);
	qsort(tracks + first_task, count - first_task, sizeof(void *), track_compare_busiest);

	*cast = (struct cast){ tracks, first_task, timeline->tasks_dropped };
	for (size_t i = first_task; i < count; i++) {
		bool is_wanted = !tracks[i]->is_hidden && has_slices(tracks[i]);

		if (track_is_in_finding(tracks[i], report) || (is_wanted && plain++ < tasks))
			tracks[cast->count++] = tracks[i];
		else
			cast->tasks_left_out += is_wanted;
	}
	return 0;
}

static void put_label(struct data *data, const char *key, u64 label)
{
	struct label_copy copy;

	if (!label)
		return;
	labels_read(&data->timeline->labels, label, &copy);
	json_bytes(data->json, key, copy.text, copy.length);
}

static void put_track(struct data *data, const struct track *track)
{
	struct json *json = data->json;

	json_open(json, NULL, '{');
	json_string(json, "key", track->key);
	json_string(json, "kind", track->kind);
	json_signed(json, "id", track->id);
	json_signed(json, "pid", track->pid);
	put_label(data, "title", track->title);
	put_label(data, "unit", track->unit);
	if (track->left_out)
		json_unsigned(json, "leftOut", track->left_out);
	if (track->is_task) {
		json_unsigned(json, "ran", track->running_ns);
		json_open(json, "names", '[');
		for (u32 i = 0; i < track->name_count; i++)
			put_label(data, NULL, track->names[i].label);
		json_close(json, ']');
		json_open(json, "since", '[');
		for (u32 i = 0; i < track->name_count; i++)
			data_time(data, NULL, track->names[i].since);
		json_close(json, ']');
	}
	json_open(json, "depths", '{');
	for (enum lane_kind kind = 0; kind < LANES; kind++)
		if (track->depths[kind])
			json_unsigned(json, lane_types[kind].name, track->depths[kind]);
	json_close(json, '}');
	json_close(json, '}');
}

static void put_timeline(struct data *data, const struct cast *cast)
{
	const struct timeline *timeline = data->timeline;
	struct json *json = data->json;

	json_open(json, "timeline", '{');
	data_time(data, "start", timeline->start);
	data_time(data, "end", timeline->end);
	data_time(data, "reached", timeline->reached);
	json_flag(json, "scheduled", timeline->scheduled);
	json_optional(json, "error", timeline->error, timeline->error != UINT64_MAX);
	json_unsigned(json, "topKhz", timeline->top_khz);
	json_unsigned(json, "tasksLeftOut", cast->tasks_left_out);
	json_unsigned(json, "seriesLeftOut", timeline->series_left_out);
	json_open(json, "tracks", '[');
	for (size_t i = 0; i < cast->count; i++)
		put_track(data, cast->tracks[i]);
	json_close(json, ']');
	json_close(json, '}');
}

void answer_outline(struct data *data, const char *title, const struct report *report,
		    const struct cast *cast, size_t rows)
{
	json_string(data->json, "version", RUBATO_VERSION);
	json_string(data->json, "title", title);
	json_unsigned(data->json, "origin", data->origin / NS_PER_SECOND);
	put_timeline(data, cast);
	if (report)
		answer_report(data, report, cast, rows);
	if (data->timeline->is_complete)
		answer_flame(data);
}
