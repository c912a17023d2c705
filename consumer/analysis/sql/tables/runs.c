// SPDX-License-Identifier: MIT
/* The table `runs`: who had each CPU. */
#include "consumer/analysis/sql/tables/backlog.h"

enum {
	RUN_DURATION = CONTEXT_COLUMNS,
	RUN_END_TIME,
	RUN_PREEMPTED,
	RUN_NEXT_TID,
	RUN_COLUMNS
};

static const struct sql_column columns[RUN_COLUMNS] = {
	CONTEXT_COLUMN_LIST,
	[RUN_DURATION] = { "duration", SQL_INTEGER },
	[RUN_END_TIME] = { "end_time", SQL_INTEGER },
	[RUN_PREEMPTED] = { "preempted", SQL_INTEGER },
	[RUN_NEXT_TID] = { "next_tid", SQL_INTEGER },
};

static void on_run(void *self, const struct run *run)
{
	struct backlog_scan *backlog = self;
	u64 start = MAX(run->when.start, backlog->model->start);
	u64 ns = within_window(backlog->model, run->when.start, run->when.end);
	bool switched = run->next && start + ns == run->when.end;
	struct sql_cell cells[RUN_COLUMNS];

	if (!ns || !run->cpu->selected || !run->actor->selected)
		return;
	if (!backlog_begin_row(backlog, start, (int)run->cpu->number, &run->actor->task, cells))
		return;
	cells[RUN_DURATION] = sql_integer((s64)ns);
	cells[RUN_END_TIME] = sql_integer((s64)(start + ns));
	cells[RUN_PREEMPTED] = sql_integer_if(switched, run->preempted);
	cells[RUN_NEXT_TID] = sql_id(switched ? run->next->who.tid : -1);
	backlog_put(backlog, cells);
}

static bool has_enough(const struct backlog_scan *backlog)
{
	s64 until = backlog->scan.bounds.of[COLUMN_TIME].high;
	const struct cpu *cpu;

	if ((s64)backlog->model->now <= until)
		return false;
	for_each_cpu(cpu, backlog->model)
		if (cpu->traced && (s64)cpu->since <= until)
			return false;
	return true;
}

static int start(struct sql_scan *scan)
{
	struct backlog_scan *backlog = (struct backlog_scan *)scan;
	int ret = backlog_make_model(backlog);

	if (ret)
		return ret;
	if (!backlog->model->has.switches)
		sql_input_warn(scan->input, "this trace has no runs; record with -e sched");
	backlog->has_enough = has_enough;
	model_listen(backlog->model, run, on_run, backlog);
	return backlog_start_model(backlog);
}

BACKLOG_TABLE(runs, columns, start, .has_context = true);
