// SPDX-License-Identifier: MIT
/* The view `profile`: where the samples of --profile fell. */
#include "consumer/analysis/views/view.h"

struct profile_view {
	struct view view;
	struct table *functions;
	struct table *tasks;
};

struct function {
	u64 self;
	u64 total;
	const struct path *last; /* so that recursion counts once */
};

static void on_sample(void *self, const struct event *event, const void *fields)
{
	struct profile_view *view = self;
	struct actor *actor = event->actor;
	u64 *samples;

	if (!event->counts || !actor || !actor->selected || actor_is_idle(actor))
		return;
	samples = task_row(view->tasks, actor, 0);
	if (samples)
		++*samples;
}

static void count_path(struct function *functions, const struct path *path)
{
	u64 samples = path->weights[WEIGHT_CPU];
	size_t depth = path_depth(path);

	functions[path_frame_number(path, depth - 1)].self += samples;
	for (size_t at = 1; at < depth; at++) {
		struct function *function = &functions[path_frame_number(path, at)];

		if (function->last != path)
			function->total += samples;
		function->last = path;
	}
}

static void list_functions(struct table *table, const struct stacks *stacks)
{
	struct model *model = table->model;
	CLEANUP(free) struct function *functions = NULL;
	u64 all = stacks->totals[WEIGHT_CPU];
	const struct path *path;

	functions = model_alloc(model, (stacks->frames.count + 1) * sizeof(*functions));
	if (!functions)
		return;
	map_for_each(path, &stacks->paths)
		if (path->weights[WEIGHT_CPU])
			count_path(functions, path);
	for (u32 i = 0; i < stacks->frames.count; i++) {
		const struct frame *frame = stacks_frame(stacks, i);
		const struct function *function = &functions[i];

		if (!function->total)
			continue;
		ADD_CELLS(table, cell_text(model_string(model, frame->name)),
			  cell_number(function->self), cell_percent(function->self, all),
			  cell_number(function->total), cell_percent(function->total, all),
			  cell_text(frame->object ? model_string(model, frame->object) : NULL));
	}
}

/* Its share is known only at the end. */
static void list_task(struct table *table, const struct who *task, const void *row)
{
	ADD_CELLS(table, TASK_CELLS(task), cell_number(*(const u64 *)row), cell_percent(0, 0));
}

static void finish(struct view *base)
{
	struct profile_view *view = (struct profile_view *)base;
	const struct stacks *stacks = &base->profile->stacks;
	struct report_table *table = view->tasks->output;
	size_t samples = table_column(table, "samples"), share = table_column(table, "percent");

	list_functions(view->functions, stacks);
	for (size_t i = 0; i < table->row_count; i++) {
		struct report_cell *row = &table->cells[i * table->column_count];

		row[share] = cell_percent(row[samples].number, stacks->totals[WEIGHT_CPU]);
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

	if (!model_on(base->model, PROFILE_SAMPLE, NULL, on_sample, view))
		return "--profile 99";
	base->profile->weights |= 1U << WEIGHT_CPU;
	view->functions = view_table(base, &functions);
	view->tasks = view_task_table(base, &tasks);
	return NULL;
}

const struct view_type view_profile = { sizeof(struct profile_view), start, finish };
