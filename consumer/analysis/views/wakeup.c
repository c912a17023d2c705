// SPDX-License-Identifier: MIT
/* The view `wakeup`: how long woken tasks took to run. */
#include "consumer/analysis/views/view.h"

struct wakeup_view {
	struct view view;
	struct table *percentiles;
	struct table *histogram;
	struct table *worst;
	struct table *tasks;
	struct tally all;
	u64 histogram_rows[64];
	struct histogram spread; /* finer, for percentiles */
};

/* From a microsecond up, each of the histogram's rows is twice as wide as the last. */
static size_t row_of(u64 ns)
{
	return ns < US ? 0 : 64 - __builtin_clzll(ns / US);
}

static void on_wait(void *self, const struct wait *wait)
{
	struct wakeup_view *view = self;
	struct model *model = view->view.model;
	const struct event *event = model->event;
	struct length length = length_of(&wait->when);
	struct tally *of_task;

	if (!wait->woken || view_leaves_out(&view->view, &wait->when))
		return;
	if (wait->when.extent != EXTENT_WHOLE || !wait->when.counts || !wait->actor->selected ||
	    !event->cpu->selected)
		return;
	of_task = task_row(view->tasks, wait->actor, 0);
	if (of_task)
		tally_add(of_task, length, wait->when.end);
	tally_add(&view->all, length, wait->when.end);
	model_fail(model, histogram_add(&view->spread, length.ns, 1));
	view->histogram_rows[row_of(length.ns)]++;
	if (table_may_keep(view->worst->output, length.ns))
		ADD_CELLS(view->worst, TASK_CELLS(&wait->actor->who), cell_length(length),
			  cell_number(wait->when.start), cell_number(event->cpu->number),
			  cell_text(event->actor ? event->actor->who.comm : NULL));
}

static void finish(struct view *base)
{
	struct wakeup_view *view = (struct wakeup_view *)base;
	const struct tally *all = &view->all;
	u64 seen = 0;

	if (all->count)
		ADD_CELLS(view->percentiles, cell_number(all->count), cell_mean(all),
			  PERCENTILE_CELLS(&view->spread, all),
			  cell_percentile(&view->spread, all, 999), cell_length(all->max));
	for (size_t row = 0; seen < all->count; row++) {
		u64 count = view->histogram_rows[row];

		seen += count;
		if (seen)
			ADD_CELLS(view->histogram, cell_ns(row ? US << (row - 1) : 0, 0),
				  cell_ns(US << row, 0), cell_number(count),
				  cell_percent(count, all->count));
	}
}

static void list_task(struct table *table, const struct who *task, const void *row)
{
	const struct tally *tally = row;

	ADD_CELLS(table, TASK_CELLS(task), cell_number(tally->count), TALLY_CELLS(tally));
}

static const struct table_type percentiles = {
	"wakeup",
	"Time from wakeup to running",
	COLUMNS({ "count", "Wakeups", REPORT_COUNT }, { "mean_ns", "Mean", REPORT_NS },
		PERCENTILE_COLUMNS, { "p999_ns", "99.9%", REPORT_NS },
		{ "max_ns", "Longest", REPORT_NS }),
};

static const struct table_type histogram = {
	"wakeup.histogram",
	"Wakeups by latency",
	COLUMNS({ "from_ns", "From", REPORT_NS }, { "below_ns", "Below", REPORT_NS },
		{ "count", "Wakeups", REPORT_COUNT }, { "percent", "Share", REPORT_PERCENT }),
	.whole = true,
	.detail = true,
};

static const struct table_type worst = {
	"wakeup.worst",
	"Slowest wakeups",
	"latency_ns",
	COLUMNS(TASK_COLUMNS, { "latency_ns", "Latency", REPORT_NS },
		{ "time", "Woken at", REPORT_TIME }, { "cpu", "CPU", REPORT_ID },
		{ "after_comm", "Ran after", REPORT_TEXT }),
	.top = 20,
};

static const struct table_type tasks = {
	"wakeup.tasks", "Wakeup latency by task",
	"max_ns",	COLUMNS(TASK_COLUMNS, { "count", "Wakeups", REPORT_COUNT }, TALLY_COLUMNS),
	.detail = true, ROWS(struct tally, list_task),
};

static const char *start(struct view *base)
{
	struct wakeup_view *view = (struct wakeup_view *)base;

	if (!base->model->has.switches || !base->model->has.wakeups)
		return "-e sched_switch,sched_waking";
	view->percentiles = view_table(base, &percentiles);
	view->histogram = view_table(base, &histogram);
	view->worst = view_table(base, &worst);
	view->tasks = view_task_table(base, &tasks);
	model_listen(base->model, wait, on_wait, view);
	return NULL;
}

static void release(struct view *base)
{
	histogram_release(&((struct wakeup_view *)base)->spread);
}

const struct view_type view_wakeup = { sizeof(struct wakeup_view), start, finish, release };
