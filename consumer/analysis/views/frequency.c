// SPDX-License-Identifier: MIT
/* The view `frequency`, from the frequency channel, which no pause or loss of events touches. */
#include "consumer/analysis/report/analysis.h"

#define MEASURED_STEP_KHZ 100000

struct residency {
	u32 cpu;
	u32 khz;
	u64 ns;
	u64 entries;
};

/* It is at a cap that is well below what it can do. The limit of a CPU that boosts is no cap. */
bool frequency_is_held(const struct cpu *cpu)
{
	const struct speed *speed = &cpu->speed;

	if (!cpu->limit_khz || cpu->limit_khz > cpu->top_khz / 10 * 9 ||
	    (speed->top_khz && cpu->limit_khz >= speed->top_khz))
		return false;
	return speed->khz >= cpu->limit_khz / 100 * 97 && speed->khz <= cpu->limit_khz / 100 * 103;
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
	struct residency *row;

	cpu->khz_since = MAX(cpu->khz_since, time);
	if (cpu->speed.measured)
		ns = (u64)((double)ns * cpu->speed.awake);
	else if (!cpu->khz)
		cpu->unknown_ns += ns;
	row = ns ? residency_of(analysis, cpu) : NULL;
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

/* No two measurements are the same, so they share rows by steps. */
static u32 row_khz(const struct speed *speed)
{
	u64 steps = ((u64)speed->khz + MEASURED_STEP_KHZ / 2) / MEASURED_STEP_KHZ;

	return speed->measured && steps ? steps * MEASURED_STEP_KHZ : speed->khz;
}

static void set_speed(struct analysis *analysis, const struct speed *speed)
{
	struct cpu *cpu = &analysis->cpus[speed->cpu];
	bool enters = cpu->khz && cpu->khz != row_khz(speed) && speed->time >= analysis->start;
	struct residency *row;

	settle(analysis, cpu, speed->time);
	cpu->speed = *speed;
	cpu->measured |= speed->measured;
	cpu->khz = row_khz(speed);
	cpu->limit_moved |= cpu->limit_khz && cpu->limit_khz != speed->max_khz;
	cpu->limit_khz = speed->max_khz;
	cpu->top_khz = MAX(cpu->top_khz, MAX(cpu->khz, MAX(speed->max_khz, speed->top_khz)));
	row = enters ? residency_of(analysis, cpu) : NULL;
	if (row)
		row->entries++;
}

int frequency_advance(struct analysis *analysis, u64 time)
{
	u64 paused = analysis->paused_since;
	struct speed speed;
	int ret;

	/* A pause that is never resumed is the end. */
	if (paused && !gaps_cross(&analysis->gaps, paused, paused + 1))
		time = MIN(time, paused);
	while ((ret = speeds_next(analysis->speeds, time, &speed)) > 0)
		set_speed(analysis, &speed);
	analysis->speeds_due = speeds_due(analysis->speeds);
	return ret;
}

static void set_online(struct analysis *analysis, struct cpu *cpu, bool online, u64 time)
{
	if (online != cpu->offline)
		return;
	frequency_account(analysis, cpu, time);
	sched_drop_cpu(analysis, cpu, time);
	cpu->offline = !online;
}

void on_online(struct analysis *analysis, const struct event *event)
{
	struct cpu *cpu = analysis_cpu(analysis, event_number(event, 0));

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
		{ "unknown_ns", "Not known", REPORT_NS },
	};
	struct report_table *table = TABLE_NEW(view, "frequency.cpus", "Frequency by CPU", columns);
	const struct cpu *cpu;
	bool measured = false;
	u64 unknown = 0;

	for_each_cpu(cpu, analysis) {
		const struct speed_sum *sum = &sums[cpu->number];

		measured |= cpu->measured;
		unknown += cpu->selected && cpu->unknown_ns && !sum->ns;
		if (sum->ns)
			TABLE_ADD(analysis->report, table, cell_number(cpu->number),
				  cell_number((u64)(sum->khz_ns / (double)sum->ns + 0.5)),
				  cell_number(sum->min_khz), cell_number(sum->max_khz),
				  cell_number(cpu->top_khz), cell_number(sum->transitions),
				  cell_ns(cpu->held_ns, 0), cell_ns(cpu->unknown_ns, 0));
	}
	if (measured)
		report_note(
			analysis->report, &view->notes,
			"These frequencies are measured averages, rounded to 100 MHz. Their times "
			"leave out the time that the CPU was idle.");
	if (unknown)
		report_note(analysis->report, &view->notes,
			    "The frequency of %llu other CPU%s is not known.", unknown,
			    plural(unknown));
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
	CLEANUP(map) struct map sums = { 0 };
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

static const char *why_none_is_known(const struct analysis *analysis)
{
	const struct cpu *cpu;

	for_each_cpu(cpu, analysis)
		if (cpu->selected && cpu->limit_khz)
			return "the hardware chose it, and it was not measured";
	return "the machine has no cpufreq driver, as is usual in a virtual one";
}

void view_frequency(struct analysis *analysis, struct report_view *view)
{
	CLEANUP(free) struct speed_sum *sums = calloc(analysis->cpu_count + 1, sizeof(*sums));
	struct report *report = analysis->report;
	const struct residency *row;

	report->failed |= !sums;
	if (!sums || !analysis->frequencies.count) {
		report_note(report, &view->notes, "No CPU's frequency is known: %s.",
			    why_none_is_known(analysis));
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
			"%s records of frequency were lost, and their time counts as not known.",
			value_count(analysis->frequency_lost).text);
}
