// SPDX-License-Identifier: MIT
/* Threads of one name share their rows here, as they do in a flame graph. */
#include "consumer/analysis/views/offcpu_stacks.h"

#include "consumer/analysis/profile/site.h"

struct waits {
	const struct path *path;
	const struct path *waker_path; /* or NULL */
	const char *state;
	const char *waker;
	struct tally time;
};

struct function_waits {
	const struct frame *task;
	struct site site;
	const char *state;
	struct tally time;
	const struct waits *longest; /* in total */
};

struct function_time {
	const struct frame *task;
	const struct frame *function;
	u64 wall_ns;
	u64 off_ns;
};

static void on_wait(void *self, const struct absence *absence, const struct path *path)
{
	struct offcpu_stacks *tables = self;
	struct view *view = tables->view;
	const struct path *of_waker = waker_path(&view->profile->stacks, absence);
	const char *waker = waker_name(&absence->waker), *state = absence_state(absence);
	struct waits *waits = table_row(tables->stacks, KEY_OF(path), KEY_OF(of_waker),
					KEY_OF(state), KEY_OF(waker));

	if (!waits)
		return;
	if (!waits->path)
		*waits = (struct waits){ path, of_waker, state, waker };
	tally_add(&waits->time, length_in_window(view->model, &absence->when), absence->when.end);
}

static struct report_cell cell_frame(struct table *table, const struct frame *frame)
{
	return cell_text(frame ? model_string(table->model, frame->name) : NULL);
}

static struct report_cell cell_object(struct table *table, const struct frame *frame)
{
	return cell_text(frame->object ? model_string(table->model, frame->object) : NULL);
}

/* Without the task, and without the state at the end of a wait's. */
static struct report_cell cell_path(struct table *table, const struct path *path)
{
	const struct stacks *stacks = &table->view->profile->stacks;
	const char **names;
	size_t depth;

	if (!path)
		return (struct report_cell){ 0 };
	depth = path_depth(path);
	if (!frame_is_code(path_frame(stacks, path, depth - 1)))
		depth--;
	names = report_own(table->report, calloc(depth, sizeof(*names)));
	for (size_t at = 1; names && at < depth; at++)
		names[depth - 1 - at] = cell_frame(table, path_frame(stacks, path, at)).text;
	return (struct report_cell){ .frames = names, .present = names };
}

static void list_stack(struct table *table, const struct who *task, const void *row)
{
	const struct stacks *stacks = &table->view->profile->stacks;
	const struct waits *waits = row;

	if (!table_may_keep(table->output, waits->time.total.ns))
		return;
	ADD_CELLS(table, cell_frame(table, path_frame(stacks, waits->path, 0)),
		  cell_frame(table, path_site(stacks, waits->path).function),
		  cell_text(waits->state), cell_text(waits->waker), cell_number(waits->time.count),
		  TALLY_CELLS(&waits->time), cell_path(table, waits->path),
		  cell_path(table, waits->waker_path));
}

static void list_function(struct table *table, const struct who *task, const void *row)
{
	const struct stacks *stacks = &table->view->profile->stacks;
	const struct function_waits *waits = row;
	const struct path *of_waker = waits->longest->waker_path;
	const struct frame *waker_function = NULL;

	if (!table_may_keep(table->output, waits->time.total.ns))
		return;
	/* Every wakeup ends in the same functions of the kernel. */
	if (of_waker && path_site(stacks, of_waker).function->kind == FRAME_USER)
		waker_function = path_site(stacks, of_waker).function;
	ADD_CELLS(table, cell_frame(table, waits->task), cell_frame(table, waits->site.function),
		  cell_frame(table, waits->site.call), cell_frame(table, waits->site.kernel),
		  cell_text(waits->state), cell_number(waits->time.count),
		  cell_length(waits->time.total), cell_length(waits->time.max),
		  cell_text(waits->longest->waker), cell_frame(table, waker_function));
}

static void list_time(struct table *table, const struct who *task, const void *row)
{
	const struct function_time *time = row;
	const char *name = time->function->name;
	bool is_known = time->off_ns || strcmp(name, label_names[LABEL_NOT_RECORDED]) != 0;

	if (!table_may_keep(table->output, time->wall_ns))
		return;
	ADD_CELLS(table, cell_frame(table, time->task), cell_frame(table, time->function),
		  cell_ns(time->wall_ns, 0),
		  cell_if(is_known, cell_ns(time->wall_ns - time->off_ns, 0)),
		  cell_if(is_known, cell_ns(time->off_ns, 0)), cell_object(table, time->function));
}

static const struct table_type functions = {
	"offcpu.functions",
	"Time off the CPU by function",
	"total_ns",
	COLUMNS({ "comm", "Task", REPORT_TEXT }, { "function", "Function", REPORT_TEXT },
		{ "call", "Calling", REPORT_TEXT }, { "kernel_function", "Kernel", REPORT_TEXT },
		{ "state", "State", REPORT_TEXT }, { "count", "Times", REPORT_COUNT },
		{ "total_ns", "Total", REPORT_NS }, { "max_ns", "Longest", REPORT_NS },
		{ "waker", "Woken by", REPORT_TEXT }, { "waker_function", "In", REPORT_TEXT }),
	ROWS(struct function_waits, list_function),
};

static const struct table_type by_stack = {
	"offcpu.stacks",
	"Time off the CPU by stack",
	"total_ns",
	COLUMNS({ "comm", "Task", REPORT_TEXT }, { "function", "Function", REPORT_TEXT },
		{ "state", "State", REPORT_TEXT }, { "waker", "Woken by", REPORT_TEXT },
		{ "count", "Times", REPORT_COUNT }, TALLY_COLUMNS,
		{ "stack", "Stack", REPORT_STACK }, { "waker_stack", "Waker", REPORT_STACK }),
	.detail = true,
	ROWS(struct waits, list_stack),
};

static const struct table_type wall = {
	"offcpu.wall",
	"Wall-clock time by function",
	"wall_ns",
	COLUMNS({ "comm", "Task", REPORT_TEXT }, { "function", "Function", REPORT_TEXT },
		{ "wall_ns", "Wall clock", REPORT_NS }, { "running_ns", "Running", REPORT_NS },
		{ "offcpu_ns", "Off the CPU", REPORT_NS }, { "object", "In", REPORT_TEXT }),
	.detail = true,
	ROWS(struct function_time, list_time),
};

void offcpu_stacks_start(struct offcpu_stacks *tables, struct view *view)
{
	struct profile *profile = view->profile;

	tables->view = view;
	tables->functions = view_table(view, &functions);
	tables->stacks = view_table(view, &by_stack);
	tables->wall = view_table(view, &wall);
	profile->weights |= PROFILE_BY_TIME;
	profile->on_wait = on_wait;
	profile->context = tables;
}

static void add_to_function(struct offcpu_stacks *tables, const struct waits *waits)
{
	const struct stacks *all = &tables->view->profile->stacks;
	const struct frame *task = path_frame(all, waits->path, 0);
	struct site site = path_site(all, waits->path);
	struct function_waits *sum = table_row(tables->functions, KEY_OF(task),
					       KEY_OF(site.function), KEY_OF(site.call),
					       KEY_OF(site.kernel), KEY_OF(waits->state));

	if (!sum)
		return;
	if (!sum->task)
		*sum = (struct function_waits){ task, site, waits->state, .longest = waits };
	if (waits->time.total.ns > sum->longest->time.total.ns)
		sum->longest = waits;
	tally_merge(&sum->time, &waits->time);
}

static void add_to_wall(struct offcpu_stacks *tables, const struct path *path)
{
	const struct stacks *all = &tables->view->profile->stacks;
	const struct frame *task = path_frame(all, path, 0);
	const struct frame *function = path_site(all, path).function;
	struct function_time *time = table_row(tables->wall, KEY_OF(task), KEY_OF(function));

	if (!time)
		return;
	time->task = task;
	time->function = function;
	time->wall_ns += path->weights[WEIGHT_WALL];
	time->off_ns += path->weights[WEIGHT_OFFCPU];
}

static void note_stackless(struct view *view)
{
	const struct stacks *all = &view->profile->stacks;
	const struct path *path;
	u64 ns = 0;

	map_for_each(path, &all->paths)
		if (!path_has_code(all, path))
			ns += path->weights[WEIGHT_OFFCPU];
	if (ns && view->profile->waits)
		view_note(view,
			  "%s off the CPU has no stack: those waits were short, or lack an end.",
			  report_length(ns).text);
}

void offcpu_stacks_finish(struct offcpu_stacks *tables)
{
	struct view *view = tables->view;
	const struct waits *waits;
	const struct path *path;
	struct profile *profile;

	if (!view)
		return;
	profile = view->profile;
	map_for_each(waits, &tables->stacks->rows)
		add_to_function(tables, waits);
	profile_trim(profile, WEIGHT_WALL);
	map_for_each(path, &profile->stacks.paths)
		if (path->weights[WEIGHT_WALL])
			add_to_wall(tables, path);
	profile_trim(profile, WEIGHT_OFFCPU);
	note_stackless(view);
	if (profile->stacks.failed)
		model_fail(view->model, -ENOMEM);
}
