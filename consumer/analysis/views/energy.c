// SPDX-License-Identifier: MIT
/* The view `energy`: where it went. ../energy/ does the reckoning: see docs/energy.md. */
#include "consumer/analysis/energy/ledger.h"
#include "consumer/analysis/energy/prices.h"
#include "consumer/analysis/views/view.h"

struct energy_view {
	struct view view;
	struct table *tasks;
	struct table *parts;
	struct table *wake_ups;
	struct table *sources;
	struct table *meters;
	struct ledger ledger;

	/* At the end. */
	struct work all;
	struct prices prices;
};

/* clang-format off */
#define JOULE_COLUMNS(key, title) \
	{ key, title, REPORT_REAL, FOR_SCRIPTS }, { "milli" key, title " (mJ)", REPORT_REAL, FOR_PEOPLE }
#define JOULE_CELLS(present, joules) \
	cell_if(present, cell_ratio(joules, 1)), cell_if(present, cell_ratio(joules, 1e-3))
#define COST_COLUMNS { "percent", "Share", REPORT_PERCENT }, JOULE_COLUMNS("joules", "Energy")
#define COST_CELLS(view, work) \
	cell_ratio(100 * cost_of(view, work), cost_of(view, &(view)->all)), \
	JOULE_CELLS((view)->prices.pricing != PRICED_IN_SHARES, cost_of(view, work))
#define WORK_COLUMNS { "cycles", "Cycles", REPORT_COUNT }, { "cpu_ns", "On a CPU", REPORT_NS }
#define WORK_CELLS(work) \
	cell_if(work_has(work, TERM_CYCLES), cell_number(billionths(work, TERM_CYCLES))), \
	cell_ns(billionths(work, TERM_BUSY), 0)
/* clang-format on */

/* Sums that are taken from each other may end just below 0. */
static u64 billionths(const struct work *work, enum term term)
{
	return (u64)MIN(MAX(work->terms[term] * 1e9 + 0.5, 0), 1e19);
}

static double cost_of(const struct energy_view *view, const struct work *work)
{
	return MAX(work_cost(work, view->prices.of), 0);
}

static void list_tasks(struct energy_view *view)
{
	const struct task_work *task;

	map_for_each(task, &view->ledger.tasks)
		ADD_CELLS(view->tasks, cell_text(task->who.comm),
			  cell_if(task->who.serial, cell_number(task->who.tid)),
			  COST_CELLS(view, &task->work), WORK_CELLS(&task->work));
}

static void list_causes(struct energy_view *view)
{
	const struct wake_up_work *wake_up;
	const struct source_work *source;

	map_for_each(wake_up, &view->ledger.wake_up_causes)
		ADD_CELLS(view->wake_ups, cell_text(wake_up->cause.kind),
			  cell_text(wake_up->cause.name), cell_text(wake_up->cause.comm),
			  cell_number(wake_up->count), COST_CELLS(view, &wake_up->work),
			  WORK_CELLS(&wake_up->work));
	map_for_each(source, &view->ledger.sources)
		if (billionths(&source->work, TERM_TIME))
			ADD_CELLS(view->sources, cell_text(source->name),
				  cell_ns(billionths(&source->work, TERM_TIME), 0),
				  COST_CELLS(view, &source->work), WORK_CELLS(&source->work));
}

static void list_part(struct energy_view *view, const char *name, const struct work *work)
{
	bool is_measured = work == &view->all && view->prices.is_measured;

	if (cost_of(view, work) > 0)
		ADD_CELLS(view->parts, cell_text(name),
			  cell_text(is_measured ? "measured" : "estimated"), COST_CELLS(view, work),
			  cell_ratio(1e3 * cost_of(view, work), view->all.terms[TERM_TIME]));
}

/* Takes the term out of `rest`. */
static void list_term(struct energy_view *view, const char *name, struct work *rest, enum term term)
{
	struct work part = { 0 };

	part.terms[term] = rest->terms[term];
	rest->terms[term] = 0;
	list_part(view, name, &part);
}

static void list_parts(struct energy_view *view)
{
	struct work rest = view->all;

	list_part(view, "total", &view->all);
	list_term(view, "steady draw", &rest, TERM_TIME);
	list_term(view, "leaving idle", &rest, TERM_WAKE_UPS);
	list_term(view, "shallow idle", &rest, TERM_SHALLOW);
	list_part(view, "interrupts in idle", &view->ledger.of_interrupts);
	work_add(&rest, &view->ledger.of_interrupts, -1);
	list_part(view, "tasks", &rest);
}

static void list_meters(struct energy_view *view)
{
	const struct meter *meter;

	map_for_each(meter, &view->ledger.meters.all) {
		const struct metered *measured = &meter->measured;
		double seconds = measured->work.terms[TERM_TIME];

		if (seconds > 0 || meter->suspended_joules > 0)
			ADD_CELLS(
				view->meters, cell_text(meter_kind_name(meter->kind)),
				cell_text(meter->name), cell_number(meter->id),
				cell_ns(billionths(&measured->work, TERM_TIME), 0),
				JOULE_CELLS(seconds > 0, measured->joules),
				cell_ratio(1e3 * measured->joules, seconds),
				JOULE_CELLS(meter->suspended_joules > 0, meter->suspended_joules));
	}
}

static void explain_meter(struct energy_view *view)
{
	const struct meter *meter = view->prices.meter;
	const char *name = meter->other_packages > 0 ? "all packages" : meter->name;

	if (view->prices.is_measured)
		view_note(&view->view, "Measured: the total, by %s (%s).",
			  meter_kind_name(meter->kind), name);
	else
		view_note(&view->view,
			  "Measured: %s of %s, by %s (%s). The total is estimated from that.",
			  report_length(billionths(&meter->measured.work, TERM_TIME)).text,
			  report_length(billionths(&view->all, TERM_TIME)).text,
			  meter_kind_name(meter->kind), name);
	if (meter->kind >= METER_POWER)
		view_note(&view->view,
			  "That is read only while a CPU is busy, so it may be too high.");
}

static void explain(struct energy_view *view)
{
	static const char *const weights[] = { [TERM_BUSY] = "time on a CPU",
					       [TERM_CYCLES] = "cycles",
					       [TERM_MODEL] = "the kernel's energy model" };
	const char *weight = weights[view->prices.weight];
	struct view *base = &view->view;

	if (view->prices.meter)
		explain_meter(view);
	switch (view->prices.pricing) {
	case PRICED_IN_SHARES:
		return view_note(base,
				 "No joules, for want of a meter or an energy model in watts. "
				 "The shares are by %s.%s",
				 weight,
				 view->ledger.has_meters ? "" : " -e counters records the meters.");
	case PRICED_BY_MODEL:
		return view_note(base,
				 "Estimated: all of it, by %s, which covers only running CPUs. "
				 "Nothing was measured.",
				 weight);
	case PRICED_BY_MODEL_IN_METER:
		return view_note(base,
				 "Estimated: the shares, by %s. What is left of the total "
				 "counts as steady draw.",
				 weight);
	case PRICED_BY_SPREADING:
		return view_note(base,
				 "Estimated: the shares, by %s. The readings do not tell the "
				 "steady draw from the tasks' own, so the tasks' joules include "
				 "it. A longer trace of a changing load can.",
				 weight);
	case PRICED_BY_FIT:
		return view_note(base,
				 "Estimated: the shares, by fitting the CPUs' work to the "
				 "meter's readings. That explains %.1f%% of their variance.",
				 100 * view->prices.explained);
	}
}

/* A meter cannot be divided among some of the CPUs. */
static bool sees_every_cpu(const struct model *model)
{
	const struct cpu *cpu;

	for_each_cpu(cpu, model)
		if (!cpu->selected || !cpu->traced)
			return false;
	return true;
}

static void finish(struct view *base)
{
	struct energy_view *view = (struct energy_view *)base;
	struct meter *meter = meters_best(&view->ledger.meters);

	view->all = ledger_finish(&view->ledger);
	if (meter && !sees_every_cpu(base->model)) {
		view_note(base,
			  "The meters cover CPUs that are left out, so they are not divided.");
		meter = NULL;
	}
	view->prices = prices_find(&view->all, &view->ledger.energy_model, meter);
	list_tasks(view);
	list_causes(view);
	list_meters(view);
	if (view->prices.pricing != PRICED_IN_SHARES)
		list_parts(view);
	/* With no joules, an overview has said as much under `cpu` and `idle`. */
	for (size_t i = 0;
	     view->prices.pricing == PRICED_IN_SHARES && i < base->output->table_count; i++)
		base->output->tables[i].detail = true;
	explain(view);
	if (!view->ledger.has_wake_ups || !view->ledger.has_holds)
		view_note(base, "For wake-ups and wakeup sources, record with -e default,power.");
}

static const struct table_type tasks = {
	"energy",
	"Energy by task",
	"percent",
	COLUMNS(TASK_COLUMNS, COST_COLUMNS, WORK_COLUMNS),
};

static const struct table_type parts = {
	"energy.parts",
	"Energy of the machine",
	"percent",
	COLUMNS({ "part", "Part", REPORT_TEXT }, { "basis", "Is", REPORT_TEXT }, COST_COLUMNS,
		{ "milliwatts", "Mean (mW)", REPORT_REAL }),
};

static const struct table_type wake_ups = {
	"energy.wakeups",
	"Energy by what woke a CPU, until it idled again",
	"percent",
	COLUMNS({ "kind", "Kind", REPORT_TEXT }, { "name", "Woken by", REPORT_TEXT },
		{ "comm", "To run", REPORT_TEXT }, { "count", "Times", REPORT_COUNT }, COST_COLUMNS,
		WORK_COLUMNS),
};

static const struct table_type sources = {
	"energy.sources",
	"Energy while each wakeup source was held",
	"percent",
	COLUMNS({ "name", "Wakeup source", REPORT_TEXT }, { "held_ns", "Held", REPORT_NS },
		COST_COLUMNS, WORK_COLUMNS),
};

static const struct table_type meters = {
	"energy.meters",
	"What the meters measured",
	"joules",
	COLUMNS({ "kind", "Meter", REPORT_TEXT }, { "name", "Of", REPORT_TEXT },
		{ "id", "Number", REPORT_ID }, { "measured_ns", "For", REPORT_NS },
		JOULE_COLUMNS("joules", "Energy"), { "milliwatts", "Mean (mW)", REPORT_REAL },
		JOULE_COLUMNS("joules_suspended", "Around suspends")),
};

static const char *start(struct view *base)
{
	struct energy_view *view = (struct energy_view *)base;

	if (!base->model->has.switches)
		return "-e default,power,counters";
	view->tasks = view_table(base, &tasks);
	view->parts = view_table(base, &parts);
	view->wake_ups = view_table(base, &wake_ups);
	view->sources = view_table(base, &sources);
	view->meters = view_table(base, &meters);
	ledger_follow(&view->ledger, base->model);
	return NULL;
}

static void release(struct view *base)
{
	ledger_release(&((struct energy_view *)base)->ledger);
}

const struct view_type view_energy = { sizeof(struct energy_view), start, finish, release };
