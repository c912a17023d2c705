// SPDX-License-Identifier: MIT
/* The view `syscalls`. */
#include "consumer/analysis/views/view.h"

struct syscalls_view {
	struct view view;
	struct table *names;
	struct table *tasks;
};

struct calls {
	const char *name;
	u64 count;
	u64 errors;
	struct tally time;
};

static inline void add(struct calls *calls, const struct call *call)
{
	if (!calls)
		return;
	calls->name = call->syscall->name;
	calls->count++;
	calls->errors += call_failed(call->result);
	if (call->when.extent == EXTENT_WHOLE)
		tally_add(&calls->time, length_of(&call->when), call->when.end);
}

static void on_call(void *self, const struct call *call)
{
	struct syscalls_view *view = self;

	if (!call->when.counts || call->is_echo)
		return;
	if (view->view.model->has.call_exits)
		view_leaves_out(&view->view, &call->when);
	add(table_row(view->names, KEY_OF(call->syscall)), call);
	add(task_row(view->tasks, call->actor, 0), call);
}

/* clang-format off */
#define CALL_COLUMNS \
	{ "count", "Calls", REPORT_COUNT }, { "errors", "Errors", REPORT_COUNT }, TALLY_COLUMNS
#define CALL_CELLS(table, calls) \
	cell_number((calls)->count), \
	cell_if((table)->model->has.call_exits, cell_number((calls)->errors)), \
	TALLY_CELLS(&(calls)->time)
/* clang-format on */

static void list_name(struct table *table, const struct who *task, const void *row)
{
	const struct calls *calls = row;

	ADD_CELLS(table, cell_text(calls->name), CALL_CELLS(table, calls));
}

static void list_task(struct table *table, const struct who *task, const void *row)
{
	const struct calls *calls = row;

	ADD_CELLS(table, TASK_CELLS(task), CALL_CELLS(table, calls));
}

static const struct table_type names = {
	"syscalls",
	"Syscalls",
	"total_ns",
	COLUMNS({ "name", "Syscall", REPORT_TEXT }, CALL_COLUMNS),
	ROWS(struct calls, list_name),
};

static const struct table_type tasks = {
	"syscalls.tasks", "Syscalls by task",
	"count",	  COLUMNS(TASK_COLUMNS, CALL_COLUMNS),
	.detail = true,	  ROWS(struct calls, list_task),
};

static const char *start(struct view *base)
{
	struct syscalls_view *view = (struct syscalls_view *)base;
	const struct recorded *has = &base->model->has;

	if (!has->call_entries && !has->call_exits)
		return "-e syscalls";
	view->names = view_table(base, &names);
	view->tasks = view_task_table(base, &tasks);
	model_listen(base->model, call, on_call, view);
	if (has->call_entries && has->call_exits)
		return NULL;
	view->names->output->order = (int)table_column(view->names->output, "count");
	view_note(base,
		  "Times need both the entry and the exit of a call: record with -e syscalls.");
	return NULL;
}

const struct view_type view_syscalls = { sizeof(struct syscalls_view), start };
