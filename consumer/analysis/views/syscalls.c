// SPDX-License-Identifier: MIT
/* The view `syscalls`. */
#include "consumer/analysis/views/view.h"

struct syscalls_view {
	struct view view;
	struct table *names;
	struct table *tasks;
};

struct calls {
	u64 count;
	u64 errors;
	struct tally time;
};

struct named_calls {
	const char *name;
	struct calls calls;
	struct histogram spread;
};

static inline void add(struct calls *calls, const struct call *call)
{
	if (!calls)
		return;
	calls->count++;
	calls->errors += call_failed(call->result);
	if (call->when.extent == EXTENT_WHOLE)
		tally_add(&calls->time, length_of(&call->when), call->when.end);
}

static void on_call(void *self, const struct call *call)
{
	struct syscalls_view *view = self;
	struct named_calls *named;

	if (!call->when.counts || call->is_echo)
		return;
	if (view->view.model->has.call_exits)
		view_leaves_out(&view->view, &call->when);
	add(task_row(view->tasks, call->actor, 0), call);
	named = table_row(view->names, KEY_OF(call->syscall));
	if (!named)
		return;
	named->name = call->syscall->name;
	add(&named->calls, call);
	if (call->when.extent == EXTENT_WHOLE &&
	    histogram_add(&named->spread, when_length(&call->when), 1))
		model_fail(view->view.model, -ENOMEM);
}

/* clang-format off */
#define CALL_COLUMNS { "count", "Calls", REPORT_COUNT }, { "errors", "Errors", REPORT_COUNT }
#define CALL_CELLS(table, calls) \
	cell_number((calls)->count), \
	cell_if((table)->model->has.call_exits, cell_number((calls)->errors))
/* clang-format on */

static void list_name(struct table *table, const struct who *task, const void *row)
{
	const struct named_calls *named = row;

	ADD_CELLS(table, cell_text(named->name), CALL_CELLS(table, &named->calls),
		  SPREAD_CELLS(&named->spread, &named->calls.time));
}

static void release_name(void *row)
{
	histogram_release(&((struct named_calls *)row)->spread);
}

static void list_task(struct table *table, const struct who *task, const void *row)
{
	const struct calls *calls = row;

	ADD_CELLS(table, TASK_CELLS(task), CALL_CELLS(table, calls), TALLY_CELLS(&calls->time));
}

static const struct table_type names = {
	"syscalls",
	"Syscalls",
	"total_ns",
	COLUMNS({ "name", "Syscall", REPORT_TEXT }, CALL_COLUMNS, SPREAD_COLUMNS),
	ROWS(struct named_calls, list_name),
	.release = release_name,
};

static const struct table_type tasks = {
	"syscalls.tasks", "Syscalls by task",
	"count",	  COLUMNS(TASK_COLUMNS, CALL_COLUMNS, TALLY_COLUMNS),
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
