// SPDX-License-Identifier: MIT
/* The view `counters`: those of programs, and the machine's. */
#include "consumer/model/counters.h"
#include "consumer/analysis/views/view.h"

struct counters_view {
	struct view view;
	struct table *counters;
};

struct counter_sum {
	const struct counter_track *track;
	u64 samples;
	double total;
	double min;
	double max;
	double last;
	u64 since; /* when it took that value, or the window's start */
	double area; /* of its values before that, over so many nanoseconds: */
	u64 area_ns;
};

static void hold_until(struct counter_sum *sum, u64 time)
{
	u64 ns = time - MIN(time, sum->since);

	sum->area += sum->last * (double)ns;
	sum->area_ns += ns;
}

static void on_counter(void *self, const struct counter_sample *sample)
{
	struct counters_view *view = self;
	const struct model *model = view->view.model;
	/* The machine's counters keep their values, and some change seldom. */
	bool leads_in = sample->time < model->start && sample->track->pid < 0 && !model->choosy;
	struct counter_sum *sum;

	if (!sample->counts && !leads_in)
		return;
	sum = table_row(view->counters, sample->track->index);
	if (!sum)
		return;
	if (!sum->track || leads_in)
		*sum = (struct counter_sum){ sample->track, .min = sample->value,
					     .max = sample->value };
	else
		hold_until(sum, sample->time);
	sum->samples += !leads_in;
	sum->total += sample->value;
	sum->min = MIN(sum->min, sample->value);
	sum->max = MAX(sum->max, sample->value);
	sum->last = sample->value;
	sum->since = MAX(sample->time, model->start);
}

/* A program's is the mean of what it stated. The machine's is weighted by time. */
static double mean_of(const struct model *model, struct counter_sum sum)
{
	double mean = sum.last;

	hold_until(&sum, model->end);
	if (sum.track->pid >= 0)
		mean = sum.total / (double)sum.samples;
	else if (sum.area_ns)
		mean = sum.area / (double)sum.area_ns;
	return MIN(MAX(mean, sum.min), sum.max);
}

static struct report_cell cell_value(double value)
{
	return (struct report_cell){ .real = value, .present = true };
}

static void list_counter(struct table *table, const struct who *task, const void *row)
{
	const struct counter_sum *sum = row;
	const struct counter_track *track = sum->track;

	ADD_CELLS(table, cell_text(track->name), cell_text(track->comm),
		  cell_if(track->pid >= 0, cell_number(track->pid)), cell_number(sum->samples),
		  cell_value(sum->min), cell_value(mean_of(table->model, *sum)),
		  cell_value(sum->max), cell_value(sum->last),
		  cell_text(*track->unit ? track->unit : NULL));
}

static const struct table_type counters = {
	"counters",
	"Counters",
	NULL,
	COLUMNS({ "name", "Counter", REPORT_TEXT }, { "comm", "Process", REPORT_TEXT },
		{ "pid", "PID", REPORT_ID }, { "samples", "Samples", REPORT_COUNT },
		{ "min", "Min", REPORT_VALUE }, { "mean", "Mean", REPORT_VALUE },
		{ "max", "Max", REPORT_VALUE }, { "last", "Last", REPORT_VALUE },
		{ "unit", "Unit", REPORT_TEXT }),
	ROWS(struct counter_sum, list_counter),
};

static const char *start(struct view *base)
{
	struct counters_view *view = (struct counters_view *)base;

	view->counters = view_table(base, &counters);
	model_listen(base->model, counter, on_counter, view);
	return NULL;
}

const struct view_type view_counters = { sizeof(struct counters_view), start };
