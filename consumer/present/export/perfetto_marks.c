// SPDX-License-Identifier: MIT
/* Marks and programs' spans as slices and instants, and counters as tracks of their own. */
#include "consumer/base/array.h"
#include "consumer/present/export/perfetto_exporter.h"

#define SPANS "Spans"

/* The track of one thread's spans that nest. */
struct nest {
	u32 track;
	u64 last; /* the latest time on it */
};

/* NULL on failure. */
static struct nest *find_nest(struct exporter *exporter, const struct mark *mark)
{
	const struct task *task = &mark->begin->task;
	u64 parent = exporter_own_track(exporter, task);
	struct nest *nest = model_row(exporter->model, &exporter->nests,
				      MAP_KEY(parent, task->tid, mark->is_logged));

	if (nest && !nest->track) {
		nest->track = ++exporter->track_count;
		perfetto_name_child_track(&exporter->writer, nest->track, parent, SPANS);
	}
	return nest;
}

/*
 * A slice is written after those within it, so it must begin before them. The tag is one more than
 * the nanoseconds by which a beginning is put off for that.
 */
static void begin_nested(struct exporter *exporter, struct mark *mark)
{
	struct nest *nest = find_nest(exporter, mark);
	u64 start = MAX(mark->when.start, exporter->since);

	if (!nest)
		return;
	nest->last = MAX(start, nest->last + 1);
	mark->tag = 1 + (nest->last - start);
}

static void end_nested(struct exporter *exporter, const struct mark *mark)
{
	u64 start = MAX(mark->when.start, exporter->since) + (mark->tag - 1);
	struct nest *nest = find_nest(exporter, mark);

	if (!nest)
		return;
	if (exporter_is_slice(exporter, &mark->when)) {
		if (mark->when.start < exporter->since)
			exporter_introduce_early(exporter, &mark->begin->task);
		nest->last = MAX(nest->last, mark->when.end);
		exporter_put_beginning(exporter, nest->track, PERFETTO_BEGIN, mark->text, start,
				       mark->begin);
		exporter_put_end(exporter, nest->track, nest->last);
	} else if (mark->when.start >= exporter->since) {
		exporter_put_beginning(exporter, nest->track, PERFETTO_INSTANT, mark->text, start,
				       mark->begin);
	}
}

/*
 * A mark that need not nest has a track to itself while it is open, which is its tag. Perfetto
 * shows tracks that have one name as one.
 */
static void on_mark_begun(void *self, struct mark *mark)
{
	struct exporter *exporter = self;

	if (!mark->begin || !exporter_takes_current(exporter))
		return;
	if (mark->nests)
		begin_nested(exporter, mark);
	else if (exporter->spare_count)
		mark->tag = exporter->spare_tracks[--exporter->spare_count];
	else
		mark->tag = exporter_add_track(exporter, MARKS);
	exporter->in_slice = true;
}

static void end_apart(struct exporter *exporter, const struct mark *mark)
{
	u64 start = mark->when.start;
	u32 track = mark->tag;

	if (exporter_is_slice(exporter, &mark->when)) {
		exporter_put_beginning(exporter, track, PERFETTO_BEGIN, mark->text, start,
				       mark->begin);
		exporter_put_end(exporter, track, exporter->model->event->time);
	} else if (start >= exporter->since) {
		exporter_put_beginning(exporter, track, PERFETTO_INSTANT, mark->text, start,
				       mark->begin);
	}
	if (array_grow(&exporter->spare_tracks, exporter->spare_count, sizeof(track)))
		model_fail(exporter->model, -ENOMEM);
	else
		exporter->spare_tracks[exporter->spare_count++] = track;
}

static void on_mark(void *self, const struct mark *mark)
{
	if (mark->tag && mark->nests)
		end_nested(self, mark);
	else if (mark->tag)
		end_apart(self, mark);
}

static void on_instant(void *self, const struct mark *mark)
{
	struct exporter *exporter = self;
	const struct rubato_item *event = exporter->model->event->item;

	if (mark->when.start < exporter->since || !exporter_takes_current(exporter))
		return;
	exporter_put_instant(exporter, event,
			     mark->nests ? exporter_own_track(exporter, event->task) :
					   exporter_find_track(exporter, MARKS),
			     mark->text, mark->length);
	exporter->in_slice = true;
}

static void on_counter(void *self, const struct counter_sample *sample)
{
	struct exporter *exporter = self;
	struct model *model = exporter->model;
	struct outbuf *out;
	u32 *track;
	u64 bits;

	if (sample->time < exporter->since || !exporter_takes_current(exporter))
		return;
	track = model_row(model, &exporter->counters, MAP_KEY(sample->track->index));
	if (!track)
		return;
	if (!*track) {
		*track = ++exporter->track_count;
		perfetto_name_counter(&exporter->writer, *track, sample->track);
	}
	out = perfetto_track_begin(&exporter->writer, *track, sample->time, PERFETTO_COUNTER);
	memcpy(&bits, &sample->value, sizeof(bits));
	if (sample->is_integer)
		proto_number(out, PERFETTO_VALUE, sample->integer);
	else
		proto_double(out, PERFETTO_REAL_VALUE, bits);
	perfetto_track_end(&exporter->writer);
	/* A kernel's event may have more to say than this value. */
	if (sample->track->pid >= 0 ||
	    exporter->plans[model->event->item->type->index].role == ROLE_VALUE)
		exporter->in_slice = true;
}

void exporter_listen_to_marks(struct exporter *exporter)
{
	struct model *model = exporter->model;

	exporter->nests.value_size = sizeof(struct nest);
	model_listen(model, mark_begun, on_mark_begun, exporter);
	model_listen(model, mark, on_mark, exporter);
	model_listen(model, instant, on_instant, exporter);
	model_listen(model, counter, on_counter, exporter);
}
