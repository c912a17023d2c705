// SPDX-License-Identifier: MIT
#include "consumer/present/export/perfetto_exporter.h"

u32 exporter_add_track(struct exporter *exporter, const char *name)
{
	perfetto_name_track(&exporter->writer, ++exporter->track_count, name);
	return exporter->track_count;
}

u32 exporter_find_track(struct exporter *exporter, const char *name)
{
	u32 *track = model_row(exporter->model, &exporter->tracks, name, strlen(name));

	if (!track)
		return 0;
	if (!*track)
		*track = exporter_add_track(exporter, name);
	return *track;
}

u64 exporter_own_track(struct exporter *exporter, const struct task *task)
{
	char name[sizeof("Thread 2147483647")] = "No task";

	if (task->tid > 0 && task->pid > 0)
		return perfetto_thread_track(task);
	/* Perfetto's tracks of threads need the process, which another tracer's file may lack. */
	if (task->tid > 0)
		snprintf(name, sizeof(name), "Thread %d", task->tid);
	return exporter_find_track(exporter, name);
}

static void name_task(struct exporter *exporter, u64 time, const struct task *task)
{
	/* Until its first thread appears, a process goes by the name of another. */
	perfetto_name_task(&exporter->writer, time, task,
			   task->tid == task->pid ||
				   !map_find(&exporter->roll, &task->pid, sizeof(task->pid)));
}

void exporter_introduce(void *exporter, const struct rubato_item *event, const struct task *task)
{
	name_task(exporter, event->stamp.time, task);
}

void exporter_introduce_early(struct exporter *exporter, const struct task *task)
{
	int ret;

	if (map_find(&exporter->roll, &task->tid, sizeof(task->tid)))
		return;
	ret = roll_add(&exporter->roll, task);
	if (ret > 0)
		name_task(exporter, exporter->since, task);
	else
		model_fail(exporter->model, ret);
}

void exporter_put_instant(struct exporter *exporter, const struct rubato_item *event, u64 track,
			  const char *name, size_t length)
{
	struct outbuf *out = perfetto_track_begin(&exporter->writer, track, event->stamp.time,
						  PERFETTO_INSTANT);

	proto_text(out, PERFETTO_NAME, name, length);
	perfetto_annotate(out, event);
	perfetto_track_end(&exporter->writer);
}

bool exporter_takes_current(struct exporter *exporter)
{
	return selector_takes(&exporter->model->selector, exporter->model->event->item);
}

bool exporter_is_slice(struct exporter *exporter, const struct when *when)
{
	return when->extent == EXTENT_WHOLE && when->end >= exporter->since &&
	       exporter_takes_current(exporter);
}

void exporter_put_beginning(struct exporter *exporter, u64 track, enum perfetto_type type,
			    const char *name, u64 time, const struct kept_event *event)
{
	struct outbuf *out = perfetto_track_begin(&exporter->writer, track,
						  MAX(time, exporter->since), type);

	proto_string(out, PERFETTO_NAME, name);
	perfetto_annotate_kept(out, event);
	if (time < exporter->since)
		perfetto_annotate_number(out, "began_ns", time);
	perfetto_track_end(&exporter->writer);
}

void exporter_put_end(struct exporter *exporter, u64 track, u64 time)
{
	perfetto_annotate(perfetto_track_begin(&exporter->writer, track, time, PERFETTO_END),
			  exporter->model->event->item);
	perfetto_track_end(&exporter->writer);
	exporter->in_slice = true;
}
