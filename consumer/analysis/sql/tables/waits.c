// SPDX-License-Identifier: MIT
/* The table `waits`: each time that a task slept or queued for a CPU, and what for. */
#include "consumer/analysis/path/cause.h"
#include "consumer/analysis/profile/site.h"
#include "consumer/analysis/sql/tables/backlog.h"
#include "consumer/model/files/files.h"

enum {
	WAITS_DURATION = CONTEXT_COLUMNS,
	WAITS_END_TIME,
	WAITS_STATE,
	WAITS_CAUSE,
	WAITS_SUBJECT,
	WAITS_SYSCALL,
	WAITS_FILE,
	WAITS_WAKER_TID,
	WAITS_WAKER_COMM,
	WAITS_INTERRUPT,
	WAITS_FUNCTION,
	WAITS_WHOLE,
	WAITS_STACK,
	WAITS_COLUMNS
};

static const struct sql_column columns[WAITS_COLUMNS] = {
	CONTEXT_COLUMN_LIST,
	[WAITS_DURATION] = { "duration", SQL_INTEGER },
	[WAITS_END_TIME] = { "end_time", SQL_INTEGER },
	[WAITS_STATE] = { "state", SQL_TEXT },
	[WAITS_CAUSE] = { "cause", SQL_TEXT },
	[WAITS_SUBJECT] = { "subject", SQL_TEXT },
	[WAITS_SYSCALL] = { "syscall", SQL_TEXT },
	[WAITS_FILE] = { "file", SQL_TEXT },
	[WAITS_WAKER_TID] = { "waker_tid", SQL_INTEGER },
	[WAITS_WAKER_COMM] = { "waker_comm", SQL_TEXT },
	[WAITS_INTERRUPT] = { "interrupt", SQL_TEXT },
	[WAITS_FUNCTION] = { "function", SQL_TEXT },
	[WAITS_WHOLE] = { "whole", SQL_INTEGER },
	[WAITS_STACK] = { "stack", SQL_TEXT, true },
};

static bool is_selected(const struct model *model, const struct wait *wait)
{
	const struct cpu *cpu = model_cpu(model, wait->cpu);

	if (model->choosy && !wait->when.counts)
		return false;
	return wait->actor->selected &&
	       (cpu ? cpu->selected : !model->selector.selection->cpus.count);
}

static const char *state_of(const struct wait *wait)
{
	if (wait->kind == WAIT_RUNNABLE)
		return "runnable";
	return wait->uninterruptible ? "blocked" : "asleep";
}

static void describe_waker(const struct waker *waker, struct sql_cell *cells)
{
	bool is_task = waker->task.serial;
	bool is_nameless = is_task && waker->task.pid < 0 && !strcmp(waker->task.comm, "?");

	cells[WAITS_WAKER_TID] = sql_integer_if(is_task, waker->task.tid);
	cells[WAITS_WAKER_COMM] = sql_string(is_nameless ? NULL : waker->task.comm);
	cells[WAITS_INTERRUPT] = sql_string(waker->interrupt ? waker->interrupt->name : NULL);
}

static void describe_stack(struct sql_scan *scan, const struct kept_stack *stack,
			   struct sql_cell *cells)
{
	struct rubato_item item;
	const struct path *path;

	if (!stack || !(sql_scan_uses(scan, WAITS_STACK) || sql_scan_uses(scan, WAITS_FUNCTION)))
		return;
	item = kept_stack_item(stack);
	path = sql_path(scan->input, &item);
	if (!path)
		return;
	cells[WAITS_FUNCTION] = sql_string(path_site(&scan->input->stacks, path).function->name);
	cells[WAITS_STACK] = sql_stack(scan->input, path, &scan->space);
}

static void on_settled(void *self, const struct settled *settled)
{
	struct backlog_scan *backlog = self;
	struct model *model = backlog->model;
	const struct wait *wait = settled->wait;
	u64 start = MAX(wait->when.start, model->start);
	u64 ns = within_window(model, wait->when.start, wait->when.end);
	struct sql_cell cells[WAITS_COLUMNS] = { 0 };

	if (!ns || wait->when.extent == EXTENT_BROKEN || !is_selected(model, wait))
		return;
	if (!backlog_begin_row(backlog, start, (int)wait->cpu, &wait->actor->task, cells))
		return;
	cells[WAITS_DURATION] = sql_integer((s64)ns);
	cells[WAITS_END_TIME] = sql_integer((s64)(start + ns));
	cells[WAITS_STATE] = sql_string(state_of(wait));
	cells[WAITS_CAUSE] = sql_string(cause_words[cause_of_wait(wait)].word);
	cells[WAITS_SUBJECT] = sql_string(wait->note.subject);
	cells[WAITS_SYSCALL] = sql_string(wait->call);
	if (wait->file && sql_scan_uses(&backlog->scan, WAITS_FILE))
		cells[WAITS_FILE] = sql_string(file_known_name(model, wait->file));
	cells[WAITS_WHOLE] = sql_integer(wait->when.extent == EXTENT_WHOLE &&
					 ns == when_length(&wait->when));
	describe_waker(&wait->waker, cells);
	describe_stack(&backlog->scan, settled->stack, cells);
	backlog_put(backlog, cells);
}

static int start(struct sql_scan *scan)
{
	struct backlog_scan *backlog = (struct backlog_scan *)scan;
	int ret = backlog_make_model(backlog);

	if (ret)
		return ret;
	if (!backlog->model->has.switches)
		sql_input_warn(scan->input, "this trace has no waits; record with -e sched");
	/* Both go into a wait's cause, which must not depend on the columns that are asked for. */
	backlog->model->parts |= PART_ABSENCES;
	files_follow(backlog->model);
	model_listen(backlog->model, settled, on_settled, backlog);
	return backlog_start_model(backlog);
}

BACKLOG_TABLE(waits, columns, start, .has_context = true);
