// SPDX-License-Identifier: MIT
/* The view `frequency`, from the frequency channel, which no pause or loss of events touches. */
#include "consumer/analysis/views/view.h"

struct frequency_view {
	struct view view;
	struct table *steps;
	struct table *cpus;
	struct table *tasks;
	struct place sums; /* a struct cpu_sum in each CPU */
	bool measured;
	u64 lost;
};

/* Of a CPU or a task, at one frequency. */
struct residency {
	const struct cpu *cpu;
	u32 khz;
	struct length time;
	u64 entries;
};

struct cpu_sum {
	u64 ns;
	u64 held_ns;
	u64 unknown_ns;
	u64 transitions;
	double khz_ns;
	u32 min_khz;
	u32 max_khz;
};

static struct residency *residency_at(struct frequency_view *view, const struct cpu *cpu, u32 khz)
{
	struct residency *row = table_row(view->steps, cpu->number, khz);
	struct cpu_sum *sum = cpu_data(cpu, view->sums);

	if (!row)
		return NULL;
	row->cpu = cpu;
	row->khz = khz;
	sum->min_khz = sum->min_khz ? MIN(sum->min_khz, khz) : khz;
	sum->max_khz = MAX(sum->max_khz, khz);
	return row;
}

static void on_pace(void *self, const struct pace *pace)
{
	struct frequency_view *view = self;
	const struct cpu *cpu = pace->cpu;
	struct cpu_sum *sum = cpu_data(cpu, view->sums);
	u64 ns = length_in_window(view->view.model, &pace->when).ns;
	struct residency *row;

	view->measured |= cpu->speed.measured;
	if (cpu->speed.measured)
		ns = (u64)((double)ns * cpu->speed.awake);
	else if (!cpu->khz)
		sum->unknown_ns += ns;
	if (!cpu->selected || !cpu->khz)
		return;
	row = ns ? residency_at(view, cpu, cpu->khz) : NULL;
	if (row) {
		row->time.ns += ns;
		sum->ns += ns;
		sum->khz_ns += (double)ns * cpu->khz;
		sum->held_ns += cpu->held ? ns : 0;
	}
	if (!pace->next_khz || pace->next_khz == cpu->khz ||
	    pace->when.end < view->view.model->start)
		return;
	row = residency_at(view, cpu, pace->next_khz);
	if (row)
		row->entries++;
	sum->transitions++;
}

static void on_run(void *self, const struct run *run)
{
	struct frequency_view *view = self;
	struct length length = length_in_window(view->view.model, &run->when);
	struct residency *row;

	if (!run->cpu->khz || !length.ns || !run->cpu->selected || actor_is_idle(run->actor) ||
	    !run->actor->selected)
		return;
	row = task_row(view->tasks, run->actor, run->cpu->khz);
	if (!row)
		return;
	row->khz = run->cpu->khz;
	length_add(&row->time, length);
}

static void on_loss(void *self, const struct rubato_item *loss)
{
	struct frequency_view *view = self;

	if (loss->kind == RUBATO_ITEM_LOST && loss->stream &&
	    loss->stream->channel == RUBATO_CHANNEL_FREQUENCY)
		view->lost += loss->lost;
}

static void list_step(struct table *table, const struct who *task, const void *row)
{
	const struct frequency_view *view = (struct frequency_view *)table->view;
	const struct residency *step = row;
	const struct cpu_sum *sum = cpu_data(step->cpu, view->sums);

	ADD_CELLS(table, cell_number(step->cpu->number), cell_number(step->khz),
		  cell_length(step->time), cell_percent(step->time.ns, sum->ns),
		  cell_number(step->entries));
}

static void list_task(struct table *table, const struct who *task, const void *row)
{
	const struct residency *step = row;

	ADD_CELLS(table, TASK_CELLS(task), cell_number(step->khz), cell_length(step->time),
		  cell_number((u64)((double)step->time.ns * step->khz / 1e6)));
}

/* Returns how many CPUs' frequency is never known. */
static u64 list_cpus(struct frequency_view *view)
{
	const struct cpu *cpu;
	u64 unknown = 0;

	for_each_cpu(cpu, view->view.model) {
		const struct cpu_sum *sum = cpu_data(cpu, view->sums);

		unknown += cpu->selected && sum->unknown_ns && !sum->ns;
		if (sum->ns)
			ADD_CELLS(view->cpus, cell_number(cpu->number),
				  cell_number((u64)(sum->khz_ns / (double)sum->ns + 0.5)),
				  cell_number(sum->min_khz), cell_number(sum->max_khz),
				  cell_number(cpu->top_khz), cell_number(sum->transitions),
				  cell_ns(sum->held_ns, 0), cell_ns(sum->unknown_ns, 0));
	}
	return unknown;
}

static const char *why_none_is_known(const struct model *model)
{
	const struct cpu *cpu;

	for_each_cpu(cpu, model)
		if (cpu->selected && cpu->speed.max_khz)
			return "the hardware chose it, and it was not measured";
	return "the machine has no cpufreq driver, as is usual in a virtual one";
}

static void finish(struct view *base)
{
	struct frequency_view *view = (struct frequency_view *)base;
	u64 unknown = list_cpus(view);

	if (!view->steps->rows.count) {
		base->output->table_count = 0;
		view_note(base, "No CPU's frequency is known: %s.", why_none_is_known(base->model));
		return;
	}
	if (view->measured)
		view_note(
			base,
			"These frequencies are measured averages, rounded to 100 MHz. Their times "
			"leave out the time that the CPU was idle.");
	if (unknown)
		view_note(base, "The frequency of %llu other CPU%s is not known.", unknown,
			  plural(unknown));
	if (!view->tasks)
		view_note(base, "For each task's cycles, record with -e sched_switch.");
	if (view->lost)
		view_note(base,
			  "%s records of frequency were lost, and their time counts as not known.",
			  value_count(view->lost).text);
}

static const struct table_type steps = {
	"frequency",
	"Time at each frequency",
	COLUMNS({ "cpu", "CPU", REPORT_ID }, { "khz", "Frequency", REPORT_KHZ },
		{ "total_ns", "Time", REPORT_NS }, { "percent", "Share", REPORT_PERCENT },
		{ "entries", "Entered", REPORT_COUNT }),
	ROWS(struct residency, list_step),
};

static const struct table_type cpus = {
	"frequency.cpus",
	"Frequency by CPU",
	COLUMNS({ "cpu", "CPU", REPORT_ID }, { "mean_khz", "Mean", REPORT_KHZ },
		{ "min_khz", "Lowest", REPORT_KHZ }, { "max_khz", "Highest", REPORT_KHZ },
		{ "possible_khz", "Possible", REPORT_KHZ },
		{ "transitions", "Changes", REPORT_COUNT },
		{ "held_ns", "Held down by a limit", REPORT_NS },
		{ "unknown_ns", "Not known", REPORT_NS }),
};

static const struct table_type tasks = {
	"frequency.tasks",
	"Tasks at each frequency",
	"cycles",
	COLUMNS(TASK_COLUMNS, { "khz", "Frequency", REPORT_KHZ }, { "cpu_ns", "Time", REPORT_NS },
		{ "cycles", "Cycles", REPORT_COUNT }),
	.detail = true,
	ROWS(struct residency, list_task),
};

static const char *start(struct view *base)
{
	struct frequency_view *view = (struct frequency_view *)base;

	view->steps = view_table(base, &steps);
	view->cpus = view_table(base, &cpus);
	view->sums = model_reserve(base->model, 0, sizeof(struct cpu_sum));
	model_listen(base->model, pace, on_pace, view);
	model_listen(base->model, loss, on_loss, view);
	if (base->model->has.switches) {
		view->tasks = view_task_table(base, &tasks);
		model_listen(base->model, run, on_run, view);
	}
	return NULL;
}

const struct view_type view_frequency = { sizeof(struct frequency_view), start, finish };
