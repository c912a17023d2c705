// SPDX-License-Identifier: MIT
/*
 * Decides what each event becomes in Perfetto. Syscalls are slices on their thread's track, since
 * Perfetto's own syscall events want numbers and cannot hold a path. A slice is written once its
 * end is seen; half of one is an instant.
 */
#include <sys/param.h>

#include "common/payload.h"
#include "consumer/model/gaps.h"
#include "consumer/present/export/names.h"
#include "consumer/present/export/perfetto_fields.h"
#include "consumer/present/export/perfetto_writer.h"
#include "consumer/read/frequency/speeds.h"

enum role {
	ROLE_KERNEL,
	ROLE_VECTOR,
	ROLE_ENTER,
	ROLE_EXIT,
	ROLE_MARK,
	ROLE_VALUE
};

struct plan {
	enum role role;
	struct perfetto_form form;
	struct vector vector;
	const char *call; /* "_read", or "" for one that goes by number */
};

/* A slice that waits for its end. */
struct beginning {
	const struct record_type *type; /* NULL if none does */
	u64 time;
	u64 track;
	char *annotations;
	size_t size;
};

struct exporter {
	struct perfetto_writer writer;
	struct plan *plans; /* by record_type.index */
	struct speeds *speeds;
	struct gaps gaps;
	struct stops stops;
	struct map roll;
	struct map tracks; /* by a letter for their kind, and a name */
	struct map calls; /* beginnings, by tid */
	struct map marks; /* beginnings, by text */
	struct outbuf scratch;
};

static struct plan plan_for(const struct schema_class *class)
{
	struct plan plan = { ROLE_KERNEL, perfetto_form_of(class), vector_of(class) };

	if (class->id == RUBATO_ID_MARK && name_after(class, "rubato:"))
		plan.role = ROLE_MARK;
	else if (class->id == RUBATO_ID_VALUE && name_after(class, "rubato:"))
		plan.role = ROLE_VALUE;
	else if (plan.vector.end)
		plan.role = ROLE_VECTOR;
	else if ((plan.call = name_after(class, "syscalls:sys_enter") ?:
				      name_after(class, "raw_syscalls:sys_enter")))
		plan.role = ROLE_ENTER;
	else if ((plan.call = name_after(class, "syscalls:sys_exit") ?:
				      name_after(class, "raw_syscalls:sys_exit")))
		plan.role = ROLE_EXIT;
	return plan;
}

static void note_no_memory(struct exporter *exporter)
{
	exporter->writer.file.output.failure = -ENOMEM;
}

/* Perfetto shows tracks that have one name as one. */
static u64 find_track(struct exporter *exporter, char kind, const char *key, size_t size,
		      const char *name)
{
	char *to = outbuf_reserve(&exporter->scratch, size + 1);
	u32 known = exporter->tracks.count;
	struct map_entry *track = NULL;

	if (to) {
		put_bytes(put_bytes(to, &kind, 1), key, size);
		track = map_add(&exporter->tracks, to, size + 1);
	}
	if (!track) {
		note_no_memory(exporter);
		return 0;
	}
	if (track->number == known)
		perfetto_name_track(&exporter->writer, known + 1, name ?: key,
				    name ? strlen(name) : size, kind == 'v');
	return track->number + 1;
}

static u64 plain_track(struct exporter *exporter, const char *name)
{
	return find_track(exporter, 'p', name, strlen(name), NULL);
}

static u64 own_track(struct exporter *exporter, const struct task *task)
{
	return task->tid > 0 && task->pid > 0 ? perfetto_thread_track(task) :
						plain_track(exporter, "No task");
}

static void put_instant(struct exporter *exporter, const struct rubato_item *event, u64 track,
			const char *name, size_t length)
{
	struct outbuf *out = perfetto_track_begin(&exporter->writer, track, event->stamp.time,
						  PERFETTO_INSTANT);

	proto_text(out, PERFETTO_NAME, name, length);
	perfetto_annotate(out, event);
	perfetto_track_end(&exporter->writer);
}

/* Slices */

static void put_beginning(struct exporter *exporter, struct map_entry *entry,
			  enum perfetto_type type)
{
	struct beginning *beginning = map_value(entry);
	char name[SCHEMA_NAME_MAX + 1], *to;
	const struct plan *plan;
	struct outbuf *out;

	if (!beginning->type)
		return;
	plan = &exporter->plans[beginning->type->index];
	out = perfetto_track_begin(&exporter->writer, beginning->track, beginning->time, type);
	if (plan->role == ROLE_MARK) {
		proto_text(out, PERFETTO_NAME, entry->key, entry->size);
	} else if (type == PERFETTO_BEGIN) {
		stpcpy(stpcpy(name, "sys"), plan->call);
		proto_string(out, PERFETTO_NAME, name);
	} else {
		proto_string(out, PERFETTO_NAME, beginning->type->class->short_name);
	}
	to = out->failure ? NULL : outbuf_reserve(out, beginning->size);
	if (to)
		outbuf_commit(out, put_bytes(to, beginning->annotations, beginning->size));
	perfetto_track_end(&exporter->writer);
	beginning->type = NULL;
}

static void begin_slice(struct exporter *exporter, struct map_entry *entry,
			const struct rubato_item *event, u64 track)
{
	struct beginning *beginning = map_value(entry);
	struct outbuf *scratch = &exporter->scratch;
	char *copy;

	perfetto_annotate(scratch, event);
	if (entry)
		put_beginning(exporter, entry, PERFETTO_INSTANT);
	copy = entry && !scratch->failure ? realloc(beginning->annotations, scratch->length + 1) :
					    NULL;
	if (!copy) {
		note_no_memory(exporter);
		return;
	}
	*beginning = (struct beginning){ event->type, event->stamp.time, track, copy,
					 scratch->length };
	if (scratch->length)
		memcpy(copy, scratch->data, scratch->length);
	scratch->length = 0;
}

/* Returns false if the event ends nothing. */
static bool end_slice(struct exporter *exporter, struct map_entry *entry,
		      const struct rubato_item *event, u64 track)
{
	const char *call = exporter->plans[event->type->index].call;
	struct beginning *beginning = map_value(entry);
	struct outbuf *out;

	if (!beginning || !beginning->type)
		return false;
	if (beginning->track != track ||
	    (call && strcmp(call, exporter->plans[beginning->type->index].call)) ||
	    gaps_cross(&exporter->gaps, beginning->time, event->stamp.time)) {
		put_beginning(exporter, entry, PERFETTO_INSTANT);
		return false;
	}
	put_beginning(exporter, entry, PERFETTO_BEGIN);
	out = perfetto_track_begin(&exporter->writer, track, event->stamp.time, PERFETTO_END);
	if (call)
		perfetto_annotate(out, event);
	perfetto_track_end(&exporter->writer);
	return true;
}

static void put_call(struct exporter *exporter, const struct rubato_item *event, enum role role)
{
	const char *name = event->type->class->short_name;
	u64 track = own_track(exporter, event->task);
	const s32 tid = event->task->tid;

	if (role == ROLE_ENTER)
		begin_slice(exporter, map_add(&exporter->calls, &tid, sizeof(tid)), event, track);
	else if (!end_slice(exporter, map_find(&exporter->calls, &tid, sizeof(tid)), event, track))
		put_instant(exporter, event, track, name, strlen(name));
}

/* Marks with different texts need not nest, so each text has its own track. */
static void put_mark(struct exporter *exporter, const struct rubato_item *event)
{
	const struct rubato_mark *mark = (const void *)event->payload;
	size_t length = strlen(mark->text);
	u64 track = find_track(exporter, 'm', mark->text,
			       mark->kind == RUBATO_MARK_POINT ? 0 : length, "Marks");

	if (mark->kind == RUBATO_MARK_BEGIN)
		begin_slice(exporter, map_add(&exporter->marks, mark->text, length), event, track);
	else if (mark->kind != RUBATO_MARK_END ||
		 !end_slice(exporter, map_find(&exporter->marks, mark->text, length), event, track))
		put_instant(exporter, event, track, mark->text, length);
}

/* The rest */

static void put_value(struct exporter *exporter, const struct rubato_item *event)
{
	const struct rubato_value *value = (const void *)event->payload;
	u64 track = find_track(exporter, 'v', value->name, strlen(value->name), NULL);

	proto_number(
		perfetto_track_begin(&exporter->writer, track, event->stamp.time, PERFETTO_COUNTER),
		PERFETTO_VALUE, value->value);
	perfetto_track_end(&exporter->writer);
}

static void put_message(struct exporter *exporter, const struct rubato_item *event)
{
	size_t length = event->text_length;

	put_instant(exporter, event, own_track(exporter, event->task), event->text,
		    length - (length && event->text[length - 1] == '\n'));
}

static void put_kernel(struct exporter *exporter, const struct rubato_item *event,
		       const struct plan *plan)
{
	const struct vector *vector = &plan->vector;
	u32 kind = plan->role == ROLE_KERNEL   ? plan->form.kind :
		   vector->end == VECTOR_ENTRY ? PERFETTO_IRQ_ENTRY :
						 PERFETTO_IRQ_EXIT;
	struct outbuf *out = perfetto_kernel_begin(&exporter->writer, event->cpu, event->stamp.time,
						   event->task->tid, kind);

	if (plan->role == ROLE_KERNEL) {
		perfetto_put_fields(out, &plan->form, event);
	} else {
		proto_number(out, 1, field_number(event, vector->field));
		if (vector->end == VECTOR_ENTRY)
			proto_text(out, 2, vector->name, vector->name_length);
		else
			proto_number(out, 2, 1); /* handled */
	}
	perfetto_kernel_end(&exporter->writer, event->cpu);
}

static void introduce(void *context, const struct rubato_item *event, const struct task *task)
{
	struct exporter *exporter = context;

	/* Until its first thread appears, a process goes by the name of another. */
	perfetto_name_task(&exporter->writer, event->stamp.time, task,
			   task->tid == task->pid ||
				   !map_find(&exporter->roll, &task->pid, sizeof(task->pid)));
}

static void put_event(struct exporter *exporter, const struct rubato_item *event)
{
	const struct plan *plan = &exporter->plans[event->type->index];
	const char *name = event->type->class->name;

	if (roll_call(&exporter->roll, event, introduce, exporter))
		note_no_memory(exporter);
	if (event->text)
		put_message(exporter, event);
	else if (event->cpu < 0)
		put_instant(exporter, event, own_track(exporter, event->task), name, strlen(name));
	else if (plan->role == ROLE_ENTER || plan->role == ROLE_EXIT)
		put_call(exporter, event, plan->role);
	else if (plan->role == ROLE_MARK)
		put_mark(exporter, event);
	else if (plan->role == ROLE_VALUE)
		put_value(exporter, event);
	else
		put_kernel(exporter, event, plan);
}

static void put_loss(struct exporter *exporter, const struct rubato_item *loss, u64 start)
{
	struct perfetto_writer *writer = &exporter->writer;
	char name[64];
	u64 track;

	snprintf(name, sizeof(name), loss->cpu < 0 ? "Lost messages" : "Lost on CPU %d", loss->cpu);
	track = plain_track(exporter, name);
	snprintf(name, sizeof(name), "%llu %s", loss->lost,
		 loss->kind == RUBATO_ITEM_LOST ? "lost" : "overwritten");
	proto_string(perfetto_track_begin(writer, track,
					  MIN(MAX(loss->since, start), loss->stamp.time),
					  PERFETTO_BEGIN),
		     PERFETTO_NAME, name);
	perfetto_track_end(writer);
	perfetto_track_begin(writer, track, loss->stamp.time, PERFETTO_END);
	perfetto_track_end(writer);
	if (loss->cpu >= 0)
		perfetto_kernel_loss(writer, loss->cpu);
}

static int put_speeds(struct exporter *exporter, u64 until, struct error *error)
{
	struct perfetto_writer *writer = &exporter->writer;
	struct speed speed;
	struct outbuf *out;
	int ret;

	while ((ret = speeds_next(exporter->speeds, until, &speed)) > 0) {
		if (speed.new_khz) {
			out = perfetto_kernel_begin(writer, speed.cpu, speed.time, 0,
						    PERFETTO_FREQUENCY);
			proto_number(out, 1, speed.khz);
			proto_number(out, 2, speed.cpu);
			perfetto_kernel_end(writer, speed.cpu);
		}
		if (speed.new_limits) {
			out = perfetto_kernel_begin(writer, speed.cpu, speed.time, 0,
						    PERFETTO_LIMITS);
			proto_number(out, 1, speed.min_khz);
			proto_number(out, 2, speed.max_khz);
			proto_number(out, 3, speed.cpu);
			perfetto_kernel_end(writer, speed.cpu);
		}
	}
	return ret ? error_errno(error, ret, "cannot read the trace") :
		     export_file_check(&writer->file, error);
}

static void drop_beginnings(struct map *table)
{
	for (u32 i = 0; i < table->count; i++)
		free(((struct beginning *)map_value(table->entries[i]))->annotations);
	map_release(table);
}

static void cleanup_exporter(struct exporter *exporter)
{
	cleanup_perfetto_writer(&exporter->writer);
	free(exporter->plans);
	speeds_free(exporter->speeds);
	free(exporter->gaps.items);
	stops_release(&exporter->stops);
	map_release(&exporter->roll);
	map_release(&exporter->tracks);
	drop_beginnings(&exporter->calls);
	drop_beginnings(&exporter->marks);
	outbuf_release(&exporter->scratch);
}

int export_perfetto(struct export_job *job, struct error *error)
{
	CLEANUP(exporter)
	struct exporter exporter = { .roll = ROLL_INIT,
				     .calls.value_size = sizeof(struct beginning),
				     .marks.value_size = sizeof(struct beginning),
				     .scratch.fd = -1 };
	CLEANUP(rubato_reader_free) struct rubato_reader *reader = NULL;
	const struct rubato_trace *trace = job->trace;
	const struct rubato_item *item;
	int ret;

	exporter.plans = calloc(trace->type_count + 1, sizeof(*exporter.plans));
	ret = exporter.plans ? rubato_reader_new(trace, job->selection, &reader) : -ENOMEM;
	ret = ret ?: speeds_new(trace, job->selection, &exporter.speeds);
	ret = ret ?: gaps_find(trace, &exporter.gaps, &exporter.stops);
	if (ret)
		return error_errno(error, ret, "cannot read the trace");
	for (u32 i = 0; i < trace->type_count; i++)
		exporter.plans[i] = plan_for(trace->types[i]->class);

	ret = perfetto_open(&exporter.writer, job, error);
	while (!ret && (ret = export_next(job, reader, &item, error)) > 0) {
		ret = put_speeds(&exporter, item->stamp.time, error);
		if (item->kind == RUBATO_ITEM_EVENT)
			put_event(&exporter, item);
		else
			put_loss(&exporter, item, MAX(trace->start, job->selection->since));
	}
	if (ret)
		return ret;
	for (u32 i = 0; i < exporter.calls.count; i++)
		put_beginning(&exporter, exporter.calls.entries[i], PERFETTO_INSTANT);
	for (u32 i = 0; i < exporter.marks.count; i++)
		put_beginning(&exporter, exporter.marks.entries[i], PERFETTO_INSTANT);
	return put_speeds(&exporter, UINT64_MAX, error) ?: perfetto_finish(&exporter.writer, error);
}
