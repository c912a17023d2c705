// SPDX-License-Identifier: MIT
/* The view `cpu`: who had the CPUs. */
#include "consumer/analysis/views/view.h"
#include "consumer/read/trace/cgroups.h"

struct cpu_view {
	struct view view;
	struct table *tasks;
	struct table *cpus;
	struct table *places;
	struct table *names;
	struct table *cgroups;
	struct place sums; /* a struct membership in each actor, and a struct use in each CPU */
};

/* Of a task, of a CPU, or of a task on a CPU. */
struct use {
	struct length busy;
	struct length idle;
	struct length interrupted;
	u64 switches;
	u64 preemptions;
	u32 cpu;
};

/* The tasks of one name, or of one cgroup. */
struct group {
	const char *name; /* NULL if it is not known */
	u64 tasks;
	struct length busy;
};

struct membership {
	u64 cgroup;
	struct group *group; /* of that, or NULL */
};

/* Counts one more task in it. NULL on failure. */
static struct group *join_group(struct table *table, const char *name)
{
	struct group *group = table_row(table, KEY_OF(name));

	if (!group)
		return NULL;
	group->name = name;
	group->tasks++;
	return group;
}

static void add_to_cgroup(struct cpu_view *view, const struct actor *actor, struct length length)
{
	struct membership *member = actor_data(actor, view->sums);
	struct model *model = view->view.model;

	if (unlikely(!member->group || member->cgroup != actor->task.cgroup)) {
		const char *path = cgroups_path(model->trace->cgroups, &actor->task);

		member->cgroup = actor->task.cgroup;
		member->group = join_group(view->cgroups, *path ? model_string(model, path) : NULL);
	}
	if (member->group)
		length_add(&member->group->busy, length);
}

static void on_run(void *self, const struct run *run)
{
	struct cpu_view *view = self;
	const struct model *model = view->view.model;
	struct length length = length_in_window(model, &run->when);
	bool switched = run->next && run->when.end >= model->start;
	struct use *use = cpu_data(run->cpu, view->sums);

	if (!run->cpu->selected || (!length.ns && !switched))
		return;
	use->switches += switched;
	length_add(actor_is_idle(run->actor) ? &use->idle : &use->busy, length);
	if (actor_is_idle(run->actor) || !run->actor->selected)
		return;

	use = task_row(view->tasks, run->actor, 0);
	if (!use)
		return;
	length_add(&use->busy, length);
	use->switches += switched;
	use->preemptions += switched && run->preempted;

	use = length.ns ? task_row(view->places, run->actor, run->cpu->number) : NULL;
	if (!use)
		return;
	use->cpu = run->cpu->number;
	length_add(&use->busy, length);
	add_to_cgroup(view, run->actor, length);
}

static void on_handling(void *self, const struct handling *handling)
{
	struct cpu_view *view = self;
	struct length length = { within_window(view->view.model, handling->since,
					       handling->when.end),
				 handling->when.error };
	struct use *use = cpu_data(handling->cpu, view->sums);
	struct actor *actor = handling->cpu->current;

	if (!handling->outermost || handling->when.extent != EXTENT_WHOLE || !length.ns ||
	    !handling->cpu->selected)
		return;
	length_add(&use->interrupted, length);
	if (!actor || actor_is_idle(actor) || !actor->selected)
		return;
	use = task_row(view->tasks, actor, 0);
	if (use)
		length_add(&use->interrupted, length);
}

static void list_task(struct table *table, const struct who *task, const void *row)
{
	const struct cpu_view *view = (struct cpu_view *)table->view;
	const struct use *use = row;
	struct group *namesakes;

	if (!use->busy.ns)
		return;
	ADD_CELLS(table, TASK_CELLS(task), cell_if(task->pid >= 0, cell_number(task->pid)),
		  cell_length(use->busy), cell_percent(use->busy.ns, table->report->recorded_ns),
		  cell_if(has_interrupts(table->model), cell_length(use->interrupted)),
		  cell_number(use->switches), cell_number(use->preemptions));
	namesakes = join_group(view->names, task->comm);
	if (namesakes)
		length_add(&namesakes->busy, use->busy);
}

static void list_group(struct table *table, const struct who *task, const void *row)
{
	const struct group *group = row;

	ADD_CELLS(table, cell_text(group->name), cell_number(group->tasks),
		  cell_length(group->busy),
		  cell_percent(group->busy.ns, table->report->recorded_ns));
}

static void list_place(struct table *table, const struct who *task, const void *row)
{
	const struct use *use = row;

	ADD_CELLS(table, cell_number(use->cpu), TASK_CELLS(task), cell_length(use->busy),
		  cell_percent(use->busy.ns, table->report->recorded_ns));
}

static void list_cpus(struct view *base)
{
	struct cpu_view *view = (struct cpu_view *)base;
	u64 all = base->report->end - base->report->start;
	const struct cpu *cpu;

	for_each_cpu(cpu, base->model) {
		const struct use *use = cpu_data(cpu, view->sums);
		u64 known = use->busy.ns + use->idle.ns;

		if (cpu->selected && cpu->traced)
			ADD_CELLS(
				view->cpus, cell_number(cpu->number), cell_length(use->busy),
				cell_percent(use->busy.ns, known), cell_length(use->idle),
				cell_if(has_interrupts(base->model), cell_length(use->interrupted)),
				cell_ns(all - MIN(known, all), 0), cell_number(use->switches));
	}
}

/* If the busiest name is that of one task, the table by task has already told the story. */
static bool busiest_name_is_shared(const struct table *names)
{
	const struct group *group, *busiest = NULL;

	map_for_each(group, &names->rows)
		if (!busiest || group->busy.ns > busiest->busy.ns)
			busiest = group;
	return busiest && busiest->tasks > 1;
}

static void finish(struct view *base)
{
	struct cpu_view *view = (struct cpu_view *)base;

	list_cpus(base);
	view->names->output->detail = !busiest_name_is_shared(view->names);
}

static const struct table_type tasks = {
	"cpu",
	"CPU time by task",
	"cpu_ns",
	COLUMNS(TASK_COLUMNS, { "pid", "Process", REPORT_ID }, { "cpu_ns", "On a CPU", REPORT_NS },
		{ "percent", "Of one CPU", REPORT_PERCENT },
		{ "irq_ns", "In interrupts", REPORT_NS }, { "switches", "Switches", REPORT_COUNT },
		{ "preemptions", "Preempted", REPORT_COUNT }),
	ROWS(struct use, list_task),
};

static const struct table_type cpus = {
	"cpu.cpus",
	"Time by CPU",
	"busy_ns",
	COLUMNS({ "cpu", "CPU", REPORT_ID }, { "busy_ns", "Running tasks", REPORT_NS },
		{ "percent", "Share", REPORT_PERCENT }, { "idle_ns", "Idle", REPORT_NS },
		{ "irq_ns", "In interrupts", REPORT_NS }, { "unknown_ns", "Not known", REPORT_NS },
		{ "switches", "Switches", REPORT_COUNT }),
};

static const struct table_type places = {
	"cpu.places",
	"CPU time by CPU and task",
	"cpu_ns",
	COLUMNS({ "cpu", "CPU", REPORT_ID }, TASK_COLUMNS, { "cpu_ns", "On it", REPORT_NS },
		{ "percent", "Share", REPORT_PERCENT }),
	.detail = true,
	ROWS(struct use, list_place),
};

/* clang-format off */
#define GROUP_COLUMNS \
	{ "tasks", "Tasks", REPORT_COUNT }, { "cpu_ns", "On a CPU", REPORT_NS }, \
	{ "percent", "Of one CPU", REPORT_PERCENT }
/* clang-format on */

static const struct table_type names = {
	"cpu.names",
	"CPU time by name",
	"cpu_ns",
	COLUMNS({ "comm", "Name", REPORT_TEXT }, GROUP_COLUMNS),
	ROWS(struct group, list_group),
};

static const struct table_type cgroups = {
	"cpu.cgroups",	"CPU time by cgroup",
	"cpu_ns",	COLUMNS({ "cgroup", "Cgroup", REPORT_TEXT }, GROUP_COLUMNS),
	.detail = true, ROWS(struct group, list_group),
};

static const char *start(struct view *base)
{
	struct cpu_view *view = (struct cpu_view *)base;

	if (!base->model->has.switches)
		return "-e sched_switch";
	view->tasks = view_task_table(base, &tasks);
	view->names = view_table(base, &names);
	view->cgroups = view_table(base, &cgroups);
	view->cpus = view_table(base, &cpus);
	view->places = view_task_table(base, &places);
	view->sums = model_reserve(base->model, sizeof(struct membership), sizeof(struct use));
	model_listen(base->model, run, on_run, view);
	model_listen(base->model, handling, on_handling, view);
	return NULL;
}

const struct view_type view_cpu = { sizeof(struct cpu_view), start, finish };
