// SPDX-License-Identifier: MIT
#include "consumer/present/export/perfetto_functions.h"

#include "consumer/model/actor.h"
#include "consumer/present/export/perfetto_fields.h"

#define FUNCTIONS_BIT (1ULL << 62)

/* An idle task has no thread's track, so its own goes by its name. */
static u64 find_track(struct perfetto_writer *writer, struct map *tracks,
		      const struct function_call *call)
{
	const struct task *task = call->task;
	bool is_thread = task->tid > 0 && task->pid > 0;
	u32 known = tracks->count;
	struct map_entry *entry;
	char name[64];
	u64 track;

	if (is_thread) {
		entry = map_add(tracks, MAP_KEY(perfetto_thread_track(task)));
	} else {
		snprintf(name, sizeof(name), "Kernel functions of %s %d", task->comm, task->tid);
		entry = map_add(tracks, name, strlen(name));
	}
	if (!entry)
		return 0;
	track = FUNCTIONS_BIT | entry->number;
	if (entry->number == known && is_thread)
		perfetto_name_child_track(writer, track, perfetto_thread_track(task),
					  "Kernel functions");
	else if (entry->number == known)
		perfetto_name_track(writer, track, name);
	return track;
}

int perfetto_put_function(struct perfetto_writer *writer, struct map *tracks,
			  const struct function_call *call, u64 since)
{
	const struct when *when = &call->when;
	bool is_whole = when->extent == EXTENT_WHOLE;
	u64 track = find_track(writer, tracks, call);
	struct outbuf *out;

	if (!track)
		return -ENOMEM;
	out = perfetto_track_begin(writer, track, MAX(when->start, since),
				   is_whole ? PERFETTO_BEGIN : PERFETTO_INSTANT);
	proto_string(out, PERFETTO_NAME, call->name);
	if (when->start < since)
		perfetto_annotate_number(out, "began_ns", when->start);
	perfetto_track_end(writer);
	if (is_whole) {
		perfetto_track_begin(writer, track, when->end, PERFETTO_END);
		perfetto_track_end(writer);
	}
	return 0;
}
