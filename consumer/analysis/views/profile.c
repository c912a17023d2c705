// SPDX-License-Identifier: MIT
/* The view `profile`: where the samples of --profile fell. */
#include "consumer/analysis/views/view.h"
#include "consumer/read/item/stack.h"

struct profile_view {
	struct view view;
	struct table *functions;
	struct table *tasks;
	u64 samples;
};

struct function {
	const char *name;
	const char *object;
	u64 self;
	u64 total;
	u64 last_sample; /* so that recursion counts once */
};

static void count_frame(struct profile_view *view, const struct stack_frame *frame, bool innermost)
{
	/* The texts live as long as the trace, so their addresses will do as keys. */
	struct function *function = table_row(view->functions, KEY_OF(frame->symbol),
					      KEY_OF(frame->object));
	struct model *model = view->view.model;
	char buffer[STACK_NAME_SIZE];

	if (!function)
		return;
	if (!function->name) {
		function->name = model_string(model, stack_frame_name(frame, buffer));
		function->object = frame->object ? model_string(model, frame->object) : NULL;
	}
	function->self += innermost;
	function->total += function->last_sample != view->samples;
	function->last_sample = view->samples;
}

static void on_sample(void *self, const struct event *event, const void *fields)
{
	struct stack_frame frames[STACK_FRAMES_MAX];
	struct profile_view *view = self;
	u64 *of_task = NULL;
	size_t count;

	if (!event->counts || !model_takes_task(view->view.model, event->actor))
		return;
	view->samples++;
	if (event->actor && !actor_is_idle(event->actor))
		of_task = task_row(view->tasks, event->actor, 0);
	if (of_task)
		++*of_task;
	count = item_stack(event->item, frames);
	if (!count)
		frames[count++] = (struct stack_frame){ 0 };
	for (size_t i = 0; i < count; i++)
		count_frame(view, &frames[i], !i);
}

static void list_function(struct table *table, const struct who *task, const void *row)
{
	u64 all = ((struct profile_view *)table->view)->samples;
	const struct function *function = row;

	ADD_CELLS(table, cell_text(function->name), cell_number(function->self),
		  cell_percent(function->self, all), cell_number(function->total),
		  cell_percent(function->total, all), cell_text(function->object));
}

/* Its share is known only at the end. */
static void list_task(struct table *table, const struct who *task, const void *row)
{
	ADD_CELLS(table, TASK_CELLS(task), cell_number(*(const u64 *)row), cell_percent(0, 0));
}

static void fill_in_shares(struct view *base)
{
	struct profile_view *view = (struct profile_view *)base;
	struct report_table *table = view->tasks->output;
	size_t samples = table_column(table, "samples"), share = table_column(table, "percent");

	for (size_t i = 0; i < table->row_count; i++) {
		struct report_cell *row = &table->cells[i * table->column_count];

		row[share] = cell_percent(row[samples].number, view->samples);
	}
}

static const struct table_type functions = {
	"profile",
	"Samples by function",
	"samples",
	COLUMNS({ "function", "Function", REPORT_TEXT }, { "samples", "Samples", REPORT_COUNT },
		{ "percent", "Share", REPORT_PERCENT },
		{ "total_samples", "With callees", REPORT_COUNT },
		{ "total_percent", "Share", REPORT_PERCENT }, { "object", "In", REPORT_TEXT }),
	ROWS(struct function, list_function),
};

static const struct table_type tasks = {
	"profile.tasks",
	"Samples by task",
	"samples",
	COLUMNS(TASK_COLUMNS, { "samples", "Samples", REPORT_COUNT },
		{ "percent", "Share", REPORT_PERCENT }),
	.detail = true,
	ROWS(u64, list_task),
};

static const char *start(struct view *base)
{
	struct profile_view *view = (struct profile_view *)base;

	if (!model_on(base->model, "rubato:sample", NULL, on_sample, view))
		return "--profile 99";
	view->functions = view_table(base, &functions);
	view->tasks = view_task_table(base, &tasks);
	return NULL;
}

const struct view_type view_profile = { sizeof(struct profile_view), start, fill_in_shares };
