// SPDX-License-Identifier: MIT
/*
 * The view `idle`: how long the CPUs slept, and what woke them. The interrupt that does so comes
 * before or after the cpu_idle event, as the driver has it, so a period's cause is settled only
 * when a task runs or the next period begins.
 */
#include "consumer/analysis/report/analysis.h"
#include "consumer/read/item/stack.h"

#define IDLE_EXIT 0xffffffff

struct idle_state {
	u32 cpu;
	u32 state;
	struct tally time;
};

struct idle_waker {
	const char *kind;
	const char *name;
	const char *comm; /* of the task that then ran */
	u64 count;
};

void idle_account_state(struct analysis *analysis, struct cpu *cpu, u64 time, u64 error)
{
	struct length length = { within_window(analysis, cpu->idle_since, time),
				 error_sum(cpu->idle_error, error) };
	struct idle_state *row;

	if (cpu->idle_since && length.ns && cpu->selected &&
	    ROW(analysis, idle_states, row, cpu->number, cpu->idle_state)) {
		row->cpu = cpu->number;
		row->state = cpu->idle_state;
		tally_add(&row->time, length, time);
	}
	cpu->idle_since = 0;
}

void idle_account_exit(struct analysis *analysis, struct cpu *cpu, const struct actor *next,
		       u64 time)
{
	const struct idle_exit *exit = &cpu->idle_exit;
	const struct interrupt *interrupt = exit->interrupt;
	const struct actor *woken = next ?: exit->woken;
	struct idle_waker found = { "unknown", NULL, woken ? woken->comm : NULL }, *row;

	cpu->idle_exit.pending = false;
	/* Another CPU has done it: the interest is in who did, there. */
	if ((!interrupt || interrupt->is_ipi) && next && next->state == ACTOR_WAITING &&
	    next->wait.woken) {
		if (next->wait.waker)
			found = (struct idle_waker){ "task", next->wait.waker->comm, found.comm };
		interrupt = next->wait.interrupt ?: interrupt;
	}
	if (interrupt && !found.name) {
		found.kind = interrupt->is_timer ? "timer" : interrupt->is_ipi ? "ipi" : "irq";
		found.name = interrupt->is_timer && exit->timer ? exit->timer : interrupt->name;
	}
	if (time < analysis->start || !cpu->selected ||
	    (analysis->selector.by_task && !(woken && woken->selected)) ||
	    !ROW(analysis, idle_wakers, row, KEY_OF(found.kind), KEY_OF(found.name),
		 KEY_OF(found.comm)))
		return;
	found.count = row->count + 1;
	*row = found;
}

void on_idle(struct analysis *analysis, const struct event *event)
{
	u32 state = event_number(event, 0);
	struct cpu *cpu = event->cpu;

	idle_account_state(analysis, cpu, event->time, event->error);
	if (state == IDLE_EXIT)
		return;
	if (cpu->idle_exit.pending)
		idle_account_exit(analysis, cpu, NULL, event->time);
	cpu->idle_exit = (struct idle_exit){ .pending = true };
	cpu->idle_state = state;
	cpu->idle_since = event->time;
	cpu->idle_error = event->error;
}

/* The tick runs along with most other timers, so any other is the better answer. */
void on_timer(struct analysis *analysis, const struct event *event)
{
	struct idle_exit *exit = &event->cpu->idle_exit;
	char buffer[STACK_NAME_SIZE];
	struct stack_frame frame;

	if (!exit->pending || (exit->timer && strncmp(exit->timer, "tick_", strlen("tick_")) != 0))
		return;
	frame = item_kernel_address(event->item, event_number(event, 0));
	if (!frame.symbol)
		snprintf(buffer, sizeof(buffer), "%#llx", frame.address);
	exit->timer = analysis_text(analysis, frame.symbol ?: buffer);
}

static void list_states(struct analysis *analysis, struct report_view *view)
{
	static const struct report_column columns[] = {
		{ "cpu", "CPU", REPORT_ID },	      { "state", "State", REPORT_ID },
		{ "name", "Name", REPORT_TEXT },      { "percent", "Share", REPORT_PERCENT },
		{ "count", "Entered", REPORT_COUNT }, TALLY_COLUMNS,
	};
	struct report_table *table = TABLE_NEW(view, "idle", "Time in each idle state", columns);
	const struct idle_state *row;

	map_for_each(row, &analysis->idle_states) {
		const char **name = row_find(&analysis->system.idle_names,
					     MAP_KEY(row->cpu, row->state));

		TABLE_ADD(analysis->report, table, cell_number(row->cpu), cell_number(row->state),
			  cell_text(name ? *name : NULL),
			  cell_percent(row->time.total.ns, analysis->report->recorded_ns),
			  cell_number(row->time.count), TALLY_CELLS(&row->time));
	}
	table_sort(table, NULL);
}

static void list_wakers(struct analysis *analysis, struct report_view *view)
{
	static const struct report_column columns[] = {
		{ "kind", "Kind", REPORT_TEXT },
		{ "name", "Woken by", REPORT_TEXT },
		{ "comm", "To run", REPORT_TEXT },
		{ "count", "Times", REPORT_COUNT },
		{ "per_second", "Per second", REPORT_REAL },
	};
	struct report_table *table = TABLE_NEW(view, "idle.wakers", "What woke the CPUs", columns);
	struct report *report = analysis->report;
	const struct idle_waker *row;

	map_for_each(row, &analysis->idle_wakers)
		TABLE_ADD(report, table, cell_text(row->kind), cell_text(row->name),
			  cell_text(row->comm), cell_number(row->count),
			  cell_ratio((double)row->count, (double)report->recorded_ns / 1e9));
	table_sort(table, "count");
	if (!has_interrupts(analysis) || !analysis->has[EVENT_SWITCH])
		report_note(report, &view->notes,
			    "To see what wakes a CPU, record with -e default.");
	else if (!analysis->has[EVENT_TIMER])
		report_note(report, &view->notes,
			    "To name the timers, record with -e default,power.");
}

void view_idle(struct analysis *analysis, struct report_view *view)
{
	const struct cpu *cpu;

	if (!analysis->has[EVENT_IDLE]) {
		view->needs = "-e cpu_idle";
		return;
	}
	list_states(analysis, view);
	list_wakers(analysis, view);
	for_each_cpu(cpu, analysis)
		if (cpu->busy.ns && !cpu->idling.ns)
			report_note(analysis->report, &view->notes,
				    "CPU %u never idled: --view cpu --cpu %u shows what ran there.",
				    cpu->number, cpu->number);
}
