// SPDX-License-Identifier: MIT
/* The view `frames`: how long they took, why each late one was late, and who had the GPU. */
#include "consumer/analysis/findings/origin.h"
#include "consumer/analysis/path/late.h"
#include "consumer/analysis/views/view.h"

struct frames_view {
	struct view view;
	struct table *series;
	struct table *late;
	struct table *paths;
	struct table *gpu;
};

struct series_sum {
	const struct frame_series *series;
	struct tally frames;
	struct histogram spread;
	u64 late;
	u64 intervals;
	u64 intervals_ns;
};

struct ring_use {
	const char *ring;
	struct who owner;
	struct tally jobs;
	u64 queued_ns;
};

/* Frames */

static struct report_cell cell_tid(const struct who *task)
{
	return cell_if(task->serial, cell_number(task->tid));
}

static void list_path(struct frames_view *view, const struct lateness *late)
{
	for (u32 i = 0; i < late->path->count; i++) {
		const struct share *share = &late->path->shares[i];

		ADD_CELLS(view->paths, cell_number(late->when.start),
			  cell_length(length_of(&late->when)), cell_number(i + 1),
			  cell_text(share->task.comm), cell_tid(&share->task),
			  cell_text(cause_words[share->cause].word), cell_ns(share->ns, 0),
			  cell_text(spot_function(share->winner.spot)));
	}
}

static void list_late(struct frames_view *view, const struct shown_frame *frame,
		      const struct lateness *late)
{
	const struct who *task = &frame->series->task;
	const struct hindrance *blocker;
	struct origin origin = { 0 };
	const struct spot *spot = NULL;
	struct who culprit = { 0 };

	if (late->path) {
		const struct share *share = &late->path->shares[late->blamed];

		origin_start(&origin, share, share_example(share, &late->when));
		origin_examine(view->view.paths, &origin);
		culprit = origin_culprit(&origin, task);
		list_path(view, late);
	}
	blocker = example_blocker(&origin.example);
	if (blocker)
		spot = blocker->winner.spot;
	else if (!culprit.serial || culprit.serial == origin.share.task.serial)
		spot = origin.share.winner.spot;
	ADD_CELLS(view->late, cell_number(late->when.start), cell_length(length_of(&late->when)),
		  cell_text(frame->series->name), cell_text(task->comm), cell_tid(task),
		  cell_if(late->path, cell_text(cause_words[origin.share.cause].word)),
		  cell_if(late->path, cell_ns(origin.share.ns, 0)), cell_text(culprit.comm),
		  cell_tid(&culprit), cell_text(spot_function(spot)));
}

static void on_frame(void *self, const struct shown_frame *frame)
{
	struct frames_view *view = self;
	enum frame_verdict verdict;
	struct series_sum *sum;
	struct lateness late;

	if (view_leaves_out(&view->view, &frame->when) || !frame_counts(view->view.model, frame))
		return;
	verdict = frame_judge(view->view.paths, frame, &late);
	sum = verdict == FRAME_PAUSE ? NULL : table_row(view->series, KEY_OF(frame->series));
	if (!sum)
		return;
	sum->series = frame->series;
	tally_add(&sum->frames, length_of(&frame->when), frame->when.end);
	model_fail(view->view.model, histogram_add(&sum->spread, when_length(&frame->when), 1));
	sum->intervals += frame->interval_ns != 0;
	sum->intervals_ns += frame->interval_ns;
	if (verdict != FRAME_LATE)
		return;
	sum->late++;
	list_late(view, frame, &late);
}

static void list_series(struct table *table, const struct who *unused, const void *row)
{
	const struct series_sum *sum = row;
	const struct frame_series *series = sum->series;

	ADD_CELLS(table, cell_text(series->name), cell_text(series->task.comm),
		  cell_tid(&series->task), cell_number(sum->frames.count), cell_number(sum->late),
		  cell_ratio((double)sum->intervals * NS_PER_SECOND, (double)sum->intervals_ns),
		  cell_ns(series->limit_ns, 0), cell_mean(&sum->frames),
		  PERCENTILE_CELLS(&sum->spread, &sum->frames), LONGEST_CELLS(&sum->frames));
}

static void release_series(void *row)
{
	histogram_release(&((struct series_sum *)row)->spread);
}

/* The GPU */

static void on_job(void *self, const struct gpu_job *job)
{
	struct frames_view *view = self;
	const struct model *model = view->view.model;
	const struct who *owner = &job->owner;
	struct ring_use *use;

	if (view_leaves_out(&view->view, &job->when) || job->when.end <= model->start ||
	    !model_takes_task(model, actor_find(model, owner)))
		return;
	use = table_row(view->gpu, KEY_OF(job->ring), owner->serial, KEY_OF(owner->comm));
	if (!use)
		return;
	use->ring = job->ring;
	use->owner = *owner;
	use->queued_ns += job->queued_ns;
	tally_add(&use->jobs, length_in_window(model, &job->when), job->when.end);
}

static void list_use(struct table *table, const struct who *unused, const void *row)
{
	const struct ring_use *use = row;

	ADD_CELLS(table, cell_text(use->ring), cell_text(use->owner.comm), cell_tid(&use->owner),
		  cell_number(use->jobs.count),
		  cell_percent(use->jobs.total.ns, table->report->recorded_ns),
		  TALLY_CELLS(&use->jobs), cell_if(use->owner.serial, cell_ns(use->queued_ns, 0)));
}

/* The view */

static const struct table_type series = {
	"frames",
	"Frames",
	"count",
	COLUMNS({ "name", "Name", REPORT_TEXT }, TASK_COLUMNS, { "count", "Frames", REPORT_COUNT },
		{ "late", "Late", REPORT_COUNT }, { "per_second", "A second", REPORT_REAL },
		{ "limit_ns", "Late above", REPORT_NS }, { "mean_ns", "Mean", REPORT_NS },
		PERCENTILE_COLUMNS, LONGEST_COLUMNS),
	ROWS(struct series_sum, list_series),
	.release = release_series,
};

static const struct table_type late = {
	"frames.late",
	"Late frames",
	"duration_ns",
	COLUMNS({ "time", "Began at", REPORT_TIME }, { "duration_ns", "Took", REPORT_NS },
		{ "name", "Name", REPORT_TEXT }, TASK_COLUMNS, { "cause", "Cause", REPORT_TEXT },
		{ "cause_ns", "For", REPORT_NS }, { "culprit_comm", "Culprit", REPORT_TEXT },
		{ "culprit_tid", "Its thread", REPORT_ID },
		{ "function", "Function", REPORT_TEXT }),
};

static const struct table_type paths = {
	"frames.paths",
	"Critical paths of late frames",
	"frame_ns",
	COLUMNS({ "time", "Began at", REPORT_TIME }, { "frame_ns", "Frame", REPORT_NS },
		{ "rank", "Part", REPORT_COUNT }, TASK_COLUMNS, { "cause", "Cause", REPORT_TEXT },
		{ "duration_ns", "For", REPORT_NS }, { "function", "Function", REPORT_TEXT }),
	.detail = true,
};

static const struct table_type gpu = {
	"frames.gpu",
	"GPU time by task",
	"total_ns",
	COLUMNS({ "ring", "Ring", REPORT_TEXT }, TASK_COLUMNS, { "count", "Jobs", REPORT_COUNT },
		{ "percent", "Busy", REPORT_PERCENT }, TALLY_COLUMNS,
		{ "queued_ns", "Queued", REPORT_NS }),
	ROWS(struct ring_use, list_use),
};

static const char *start(struct view *base)
{
	struct frames_view *view = (struct frames_view *)base;

	view->series = view_table(base, &series);
	view->late = view_table(base, &late);
	view->paths = view_table(base, &paths);
	view->gpu = view_table(base, &gpu);
	paths_listen(base->paths, base->model);
	model_listen(base->model, frame, on_frame, view);
	model_listen(base->model, gpu_job, on_job, view);
	return NULL;
}

static void finish(struct view *base)
{
	const struct frames_view *view = (struct frames_view *)base;
	const char *text = base->model->frame_choice.text;

	if (!view->series->rows.count)
		view_note(base,
			  "No span or mark is called '%s', and no display showed a frame. --frames "
			  "names another span, and -e gpu records the display.",
			  text ?: "frame");
	else if (!base->model->has.switches && view->late->output->row_total)
		view_note(base, "To learn why a frame was late, record with -e default,gpu.");
}

const struct view_type view_frames = { sizeof(struct frames_view), start, finish };
