// SPDX-License-Identifier: MIT
/* The view `frequency`, from the frequency channel, which no pause or loss of events touches. */
#include "consumer/report/analysis.h"

#define MEASURED_STEP_KHZ 100000

struct residency {
	u32 cpu;
	u32 khz;
	u64 ns;
	u64 entries;
};

/* It is at a limit that is well below what it can do. */
bool frequency_is_held(const struct cpu *cpu)
{
	return cpu->limit_khz && cpu->limit_khz <= cpu->top_khz / 10 * 9 &&
	       cpu->khz >= cpu->limit_khz / 100 * 97 && cpu->khz <= cpu->limit_khz / 100 * 103;
}

static struct residency *residency_of(struct analysis *analysis, const struct cpu *cpu)
{
	struct residency *row;

	if (!cpu->khz || !cpu->selected || !ROW(analysis, frequencies, row, cpu->number, cpu->khz))
		return NULL;
	row->cpu = cpu->number;
	row->khz = cpu->khz;
	return row;
}

void frequency_account(struct analysis *analysis, struct cpu *cpu, u64 time)
{
	u64 ns = cpu->offline || analysis->suspended ?
			 0 :
			 within_window(analysis, cpu->khz_since, time);
	struct residency *row = ns ? residency_of(analysis, cpu) : NULL;

	cpu->khz_since = MAX(cpu->khz_since, time);
	if (!row)
		return;
	row->ns += ns;
	cpu->held_ns += frequency_is_held(cpu) ? ns : 0;
}

/* Before anything about the CPU's frequency changes. */
static void settle(struct analysis *analysis, struct cpu *cpu, u64 time)
{
	frequency_account(analysis, cpu, time);
	/* A loss is told only when it is over, and the task may have changed within it. */
	if (!gaps_cross(&analysis->gaps, time - 1, time))
		cpu_account(analysis, cpu, time, 0);
}

static void set_khz(struct analysis *analysis, struct cpu *cpu, u32 khz, u64 time)
{
	bool was_known = cpu->khz;
	struct residency *row;

	if (khz == cpu->khz)
		return;
	settle(analysis, cpu, time);
	cpu->khz = khz;
	cpu->top_khz = MAX(cpu->top_khz, khz);
	row = was_known && time >= analysis->start ? residency_of(analysis, cpu) : NULL;
	if (row)
		row->entries++;
}

static void set_limit(struct analysis *analysis, struct cpu *cpu, u32 khz, u64 time)
{
	if (khz == cpu->limit_khz)
		return;
	settle(analysis, cpu, time);
	cpu->limit_moved |= cpu->limit_khz != 0;
	cpu->limit_khz = khz;
	cpu->top_khz = MAX(cpu->top_khz, khz);
}

static void set_online(struct analysis *analysis, struct cpu *cpu, bool online, u64 time)
{
	if (online != cpu->offline)
		return;
	frequency_account(analysis, cpu, time);
	sched_drop_cpu(analysis, cpu, time);
	cpu->offline = !online;
}

static struct cpu *subject(const struct analysis *analysis, const struct event *event)
{
	return analysis_cpu(analysis, event_number(event, 0));
}

void on_frequency_state(struct analysis *analysis, const struct event *event)
{
	struct cpu *cpu = subject(analysis, event);

	if (!cpu)
		return;
	set_online(analysis, cpu, event_number(event, 3), event->time);
	set_limit(analysis, cpu, event_number(event, 2), event->time);
	if (!cpu->measured)
		set_khz(analysis, cpu, event_number(event, 1), event->time);
}

void on_frequency_change(struct analysis *analysis, const struct event *event)
{
	struct cpu *cpu = subject(analysis, event);

	if (cpu)
		set_khz(analysis, cpu, event_number(event, 1), event->time);
}

void on_frequency_limits(struct analysis *analysis, const struct event *event)
{
	struct cpu *cpu = subject(analysis, event);

	if (cpu)
		set_limit(analysis, cpu, event_number(event, 1), event->time);
}

void on_frequency_measured(struct analysis *analysis, const struct event *event)
{
	u64 steps = (event_number(event, 1) + MEASURED_STEP_KHZ / 2) / MEASURED_STEP_KHZ;
	struct cpu *cpu = subject(analysis, event);

	if (!cpu || !steps)
		return;
	cpu->measured = true;
	set_khz(analysis, cpu, steps * MEASURED_STEP_KHZ, event->time);
}

void on_hotplug(struct analysis *analysis, const struct event *event)
{
	struct cpu *cpu = subject(analysis, event);

	if (cpu)
		set_online(analysis, cpu, event_number(event, 1), event->time);
}

struct speed_sum {
	u64 ns;
	u64 transitions;
	double khz_ns;
	u32 min_khz;
	u32 max_khz;
};

static void list_residency(struct analysis *analysis, struct report_view *view,
			   const struct speed_sum *sums)
{
	static const struct report_column columns[] = {
		{ "cpu", "CPU", REPORT_ID },
		{ "khz", "Frequency", REPORT_KHZ },
		{ "total_ns", "Time", REPORT_NS },
		{ "percent", "Share", REPORT_PERCENT },
		{ "entries", "Entered", REPORT_COUNT },
	};
	struct report_table *table = TABLE_NEW(view, "frequency", "Time at each frequency",
					       columns);
	const struct residency *row;

	map_for_each(row, &analysis->frequencies)
		TABLE_ADD(analysis->report, table, cell_number(row->cpu), cell_number(row->khz),
			  cell_ns(row->ns, 0), cell_percent(row->ns, sums[row->cpu].ns),
			  cell_number(row->entries));
	table_sort(table, NULL);
}

static void list_cpus(struct analysis *analysis, struct report_view *view,
		      const struct speed_sum *sums)
{
	static const struct report_column columns[] = {
		{ "cpu", "CPU", REPORT_ID },
		{ "mean_khz", "Mean", REPORT_KHZ },
		{ "min_khz", "Lowest", REPORT_KHZ },
		{ "max_khz", "Highest", REPORT_KHZ },
		{ "possible_khz", "Possible", REPORT_KHZ },
		{ "transitions", "Changes", REPORT_COUNT },
		{ "held_ns", "Held down by a limit", REPORT_NS },
	};
	struct report_table *table = TABLE_NEW(view, "frequency.cpus", "Frequency by CPU", columns);
	const struct cpu *cpu;
	bool measured = false;

	for_each_cpu(cpu, analysis) {
		const struct speed_sum *sum = &sums[cpu->number];

		measured |= cpu->measured;
		if (sum->ns)
			TABLE_ADD(analysis->report, table, cell_number(cpu->number),
				  cell_number((u64)(sum->khz_ns / (double)sum->ns + 0.5)),
				  cell_number(sum->min_khz), cell_number(sum->max_khz),
				  cell_number(cpu->top_khz), cell_number(sum->transitions),
				  cell_ns(cpu->held_ns, 0));
	}
	if (measured)
		report_note(
			analysis->report, &view->notes,
			"The hardware chooses the frequency here. These are measured averages, rounded to "
			"100 MHz, each taken to hold until the next.");
}

static void list_tasks(struct analysis *analysis, struct report_view *view)
{
	static const struct report_column columns[] = {
		ACTOR_COLUMNS,
		{ "khz", "Frequency", REPORT_KHZ },
		{ "cpu_ns", "Time", REPORT_NS },
		{ "cycles", "Cycles", REPORT_COUNT },
	};
	struct report_table *table = TABLE_NEW(view, "frequency.tasks", "Tasks at each frequency",
					       columns);
	CLEANUP(intern) struct intern sums = { 0 };
	const struct run *sum;

	table->detail = true;
	cpu_sum_runs(analysis, &sums, RUNS_BY_KHZ);
	map_for_each(sum, &sums)
		if (sum->khz)
			TABLE_ADD(analysis->report, table, ACTOR_CELLS(sum->actor),
				  cell_number(sum->khz), cell_length(sum->time),
				  cell_number((u64)((double)sum->time.ns * sum->khz / 1e6)));
	table_sort(table, "cycles");
}

void view_frequency(struct analysis *analysis, struct report_view *view)
{
	CLEANUP(free) struct speed_sum *sums = calloc(analysis->cpu_count + 1, sizeof(*sums));
	struct report *report = analysis->report;
	const struct residency *row;

	report->failed |= !sums;
	if (!sums || !analysis->frequencies.count) {
		report_note(
			report, &view->notes,
			"No CPU's frequency is known: the machine has no cpufreq driver, as is usual "
			"in a virtual one.");
		return;
	}
	map_for_each(row, &analysis->frequencies) {
		struct speed_sum *sum = &sums[row->cpu];

		sum->ns += row->ns;
		sum->transitions += row->entries;
		sum->khz_ns += (double)row->ns * row->khz;
		sum->min_khz = MIN(sum->min_khz ?: row->khz, row->khz);
		sum->max_khz = MAX(sum->max_khz, row->khz);
	}
	list_residency(analysis, view, sums);
	list_cpus(analysis, view, sums);
	if (analysis->has[EVENT_SWITCH])
		list_tasks(analysis, view);
	else
		report_note(report, &view->notes,
			    "For each task's cycles, record with -e sched_switch.");
	if (analysis->frequency_lost)
		report_note(
			report, &view->notes,
			"%s changes of frequency were lost, so some time is at the wrong frequency here.",
			value_count(analysis->frequency_lost).text);
}
