// SPDX-License-Identifier: MIT
/* The view `cpu`: who had the CPUs. */
#include "consumer/analysis/report/analysis.h"

static void add_run(struct analysis *analysis, const struct cpu *cpu, struct length length)
{
	struct actor *actor = cpu->current;
	struct run *run = actor->run;

	if (!run || run->cpu != cpu->number || run->khz != cpu->khz) {
		if (!ROW(analysis, runs, run, KEY_OF(actor), cpu->number, cpu->khz))
			return;
		run->actor = actor;
		run->cpu = cpu->number;
		run->khz = cpu->khz;
		actor->run = run;
	}
	length_add(&run->time, length);
}

void cpu_account(struct analysis *analysis, struct cpu *cpu, u64 time, u64 error)
{
	u64 start = MAX(cpu->since, analysis->start);
	struct length length = { within_window(analysis, start, time),
				 error_sum(cpu->since_error, error) };

	cpu->since = MAX(cpu->since, time);
	cpu->since_error = error;
	if (!length.ns || !cpu->current || !cpu->selected || !analysis->has[EVENT_SWITCH] ||
	    cpu->offline)
		return;
	if (cpu->current == &cpu->idle) {
		length_add(&cpu->idling, length);
		return;
	}
	length_add(&cpu->busy, length);
	if (!cpu->current->selected)
		return;
	add_run(analysis, cpu, length);
	if (unlikely(frequency_is_held(cpu)))
		stall_judge_slowed(analysis, cpu, start, start + length.ns);
}

void cpu_sum_runs(struct analysis *analysis, struct map *sums, enum run_grouping grouping)
{
	const struct run *run;

	map_for_each(run, &analysis->runs) {
		struct run *sum = row_get(analysis->report, sums,
					  MAP_KEY(KEY_OF(run->actor),
						  grouping == RUNS_BY_CPU ? run->cpu : 0,
						  grouping == RUNS_BY_KHZ ? run->khz : 0),
					  sizeof(*sum));

		if (!sum)
			return;
		sum->actor = run->actor;
		sum->cpu = run->cpu;
		sum->khz = run->khz;
		length_add(&sum->time, run->time);
	}
}

static void list_tasks(struct analysis *analysis, struct report_view *view)
{
	static const struct report_column columns[] = {
		ACTOR_COLUMNS,
		{ "pid", "Process", REPORT_ID },
		{ "cpu_ns", "On a CPU", REPORT_NS },
		{ "percent", "Of one CPU", REPORT_PERCENT },
		{ "irq_ns", "In interrupts", REPORT_NS },
		{ "switches", "Switches", REPORT_COUNT },
		{ "preemptions", "Preempted", REPORT_COUNT },
	};
	struct report_table *table = TABLE_NEW(view, "cpu", "CPU time by task", columns);
	CLEANUP(map) struct map sums = { 0 };
	const struct run *sum;

	cpu_sum_runs(analysis, &sums, RUNS_BY_TASK);
	map_for_each(sum, &sums) {
		const struct actor *actor = sum->actor;

		TABLE_ADD(analysis->report, table, ACTOR_CELLS(actor),
			  cell_if(actor->task.pid >= 0, cell_number(actor->task.pid)),
			  cell_length(sum->time),
			  cell_percent(sum->time.ns, analysis->report->recorded_ns),
			  cell_if(has_interrupts(analysis), cell_length(actor->interrupted)),
			  cell_number(actor->switches), cell_number(actor->preemptions));
	}
	table_sort(table, "cpu_ns");
}

static void list_cpus(struct analysis *analysis, struct report_view *view)
{
	static const struct report_column columns[] = {
		{ "cpu", "CPU", REPORT_ID },
		{ "busy_ns", "Running tasks", REPORT_NS },
		{ "percent", "Share", REPORT_PERCENT },
		{ "idle_ns", "Idle", REPORT_NS },
		{ "irq_ns", "In interrupts", REPORT_NS },
		{ "unknown_ns", "Not known", REPORT_NS },
		{ "switches", "Switches", REPORT_COUNT },
	};
	struct report_table *table = TABLE_NEW(view, "cpu.cpus", "Time by CPU", columns);
	u64 all = analysis->report->end - analysis->report->start;
	const struct cpu *cpu;

	for_each_cpu(cpu, analysis) {
		u64 known = cpu->busy.ns + cpu->idling.ns;

		if (cpu->selected && cpu->traced)
			TABLE_ADD(analysis->report, table, cell_number(cpu->number),
				  cell_length(cpu->busy), cell_percent(cpu->busy.ns, known),
				  cell_length(cpu->idling),
				  cell_if(has_interrupts(analysis), cell_length(cpu->interrupted)),
				  cell_ns(all - MIN(known, all), 0), cell_number(cpu->switches));
	}
	table_sort(table, "busy_ns");
}

static void list_places(struct analysis *analysis, struct report_view *view)
{
	static const struct report_column columns[] = {
		{ "cpu", "CPU", REPORT_ID },
		ACTOR_COLUMNS,
		{ "cpu_ns", "On it", REPORT_NS },
		{ "percent", "Share", REPORT_PERCENT },
	};
	struct report_table *table = TABLE_NEW(view, "cpu.places", "CPU time by CPU and task",
					       columns);
	CLEANUP(map) struct map sums = { 0 };
	const struct run *sum;

	table->detail = true;
	cpu_sum_runs(analysis, &sums, RUNS_BY_CPU);
	map_for_each(sum, &sums)
		TABLE_ADD(analysis->report, table, cell_number(sum->cpu), ACTOR_CELLS(sum->actor),
			  cell_length(sum->time),
			  cell_percent(sum->time.ns, analysis->report->recorded_ns));
	table_sort(table, "cpu_ns");
}

void view_cpu(struct analysis *analysis, struct report_view *view)
{
	if (!analysis->has[EVENT_SWITCH]) {
		view->needs = "-e sched_switch";
		return;
	}
	list_tasks(analysis, view);
	list_cpus(analysis, view);
	list_places(analysis, view);
}
