// SPDX-License-Identifier: MIT
/* The table `counters`: each value that a program or the machine stated. */
#include "consumer/model/counters.h"
#include "consumer/analysis/sql/tables/backlog.h"

enum {
	COUNTER_NAME = CONTEXT_COLUMNS,
	COUNTER_VALUE,
	COUNTER_UNIT,
	COUNTER_COLUMNS
};

static const struct sql_column columns[COUNTER_COLUMNS] = {
	CONTEXT_COLUMN_LIST,
	[COUNTER_NAME] = { "name", SQL_TEXT },
	[COUNTER_VALUE] = { "value", SQL_NULL },
	[COUNTER_UNIT] = { "unit", SQL_TEXT },
};

static void on_counter(void *self, const struct counter_sample *sample)
{
	struct backlog_scan *backlog = self;
	const struct rubato_item *item = backlog->model->event->item;
	const struct counter_track *track = sample->track;
	const struct task *task = track->pid < 0 ? &task_none : item->task;
	struct sql_cell cells[COUNTER_COLUMNS];

	if (!sample->counts || !backlog_begin_row(backlog, sample->time, item->cpu, task, cells))
		return;
	cells[COUNTER_NAME] = sql_string(track->name);
	cells[COUNTER_VALUE] = sample->is_integer ?
				       sql_integer(sample->integer) :
				       (struct sql_cell){ SQL_REAL, .real = sample->value };
	cells[COUNTER_UNIT] = sql_string(*track->unit ? track->unit : NULL);
	backlog_put(backlog, cells);
}

static bool has_enough(const struct backlog_scan *backlog)
{
	return (s64)backlog->model->now > backlog->scan.bounds.of[COLUMN_TIME].high;
}

static int start(struct sql_scan *scan)
{
	struct backlog_scan *backlog = (struct backlog_scan *)scan;
	int ret = backlog_make_model(backlog);

	if (ret)
		return ret;
	backlog->has_enough = has_enough;
	model_listen(backlog->model, counter, on_counter, backlog);
	return backlog_start_model(backlog);
}

BACKLOG_TABLE(counters, columns, start, .has_context = true, .in_time_order = true);
