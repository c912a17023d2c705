// SPDX-License-Identifier: MIT
/* The view `offcpu`: what tasks waited for while they did not run. */
#include "consumer/analysis/report/analysis.h"

struct reason {
	const struct actor *actor;
	enum wait_kind kind;
	const char *call;
	const char *waker;
	struct tally time;
};

void offcpu_account(struct analysis *analysis, const struct actor *actor, const struct wait *wait)
{
	struct length length = { within_window(analysis, wait->start, wait->end), wait->error };
	const struct cpu *cpu = analysis_cpu(analysis, wait->cpu);
	bool asleep = wait->kind != WAIT_RUNNABLE;
	const char *call = asleep ? wait->call : NULL, *waker = NULL;
	struct reason *reason;

	if (!(analysis->request->views & 1U << VIEW_offcpu) || !length.ns || !actor->selected ||
	    !cpu || !cpu->selected)
		return;
	if (asleep)
		waker = wait->waker	? wait->waker->comm :
			wait->interrupt ? wait->interrupt->name :
					  NULL;
	if (!ROW(analysis, waits, reason, (u64)actor->number << 8 | wait->kind, KEY_OF(call),
		 KEY_OF(waker)))
		return;
	if (!reason->actor)
		*reason = (struct reason){ actor, wait->kind, call, waker };
	tally_add(&reason->time, length, wait->end);
}

struct task_sum {
	const struct actor *actor;
	struct length stalled;
	struct length by_kind[WAIT_KINDS];
};

static void list_tasks(struct analysis *analysis, struct report_view *view)
{
	static const struct report_column columns[] = {
		ACTOR_COLUMNS,
		{ "stalled_ns", "Held up", REPORT_NS },
		{ "runnable_ns", "For a CPU", REPORT_NS },
		{ "disk_ns", "For a disk", REPORT_NS },
		{ "blocked_ns", "Blocked", REPORT_NS },
		{ "asleep_ns", "Asleep", REPORT_NS },
	};
	struct report_table *table = TABLE_NEW(view, "offcpu", "Time off the CPU by task", columns);
	CLEANUP(map) struct map sums = { 0 };
	const struct reason *reason;
	struct task_sum *sum;

	map_for_each(reason, &analysis->waits) {
		sum = row_get(analysis->report, &sums, MAP_KEY(KEY_OF(reason->actor)),
			      sizeof(*sum));
		if (!sum)
			return;
		sum->actor = reason->actor;
		length_add(&sum->by_kind[reason->kind], reason->time.total);
		if (reason->kind != WAIT_SLEEP)
			length_add(&sum->stalled, reason->time.total);
	}
	map_for_each(sum, &sums)
		TABLE_ADD(
			analysis->report, table, ACTOR_CELLS(sum->actor), cell_length(sum->stalled),
			cell_length(sum->by_kind[WAIT_RUNNABLE]),
			cell_if(analysis->has[EVENT_REQUEST], cell_length(sum->by_kind[WAIT_DISK])),
			cell_length(sum->by_kind[WAIT_BLOCKED]),
			cell_length(sum->by_kind[WAIT_SLEEP]));
	table_sort(table, "stalled_ns");
}

static void list_reasons(struct analysis *analysis, struct report_view *view, const char *name,
			 const char *title, bool asleep)
{
	static const char *const states[] = {
		[WAIT_SLEEP] = "asleep",
		[WAIT_BLOCKED] = "blocked",
		[WAIT_DISK] = "disk",
		[WAIT_RUNNABLE] = "runnable",
	};
	static const struct report_column columns[] = {
		ACTOR_COLUMNS,
		{ "state", "State", REPORT_TEXT },
		{ "syscall", "In", REPORT_TEXT },
		{ "waker", "Woken by", REPORT_TEXT },
		{ "count", "Times", REPORT_COUNT },
		TALLY_COLUMNS,
	};
	struct report_table *table = TABLE_NEW(view, name, title, columns);
	const struct reason *reason;

	table->detail = true;
	map_for_each(reason, &analysis->waits)
		if ((reason->kind == WAIT_SLEEP) == asleep)
			TABLE_ADD(analysis->report, table, ACTOR_CELLS(reason->actor),
				  cell_text(states[reason->kind]), cell_text(reason->call),
				  cell_text(reason->waker), cell_number(reason->time.count),
				  TALLY_CELLS(&reason->time));
	table_sort(table, "total_ns");
}

void view_offcpu(struct analysis *analysis, struct report_view *view)
{
	if (!analysis->has[EVENT_SWITCH] || !analysis->has[EVENT_WAKE]) {
		view->needs = "-e sched_switch,sched_waking";
		return;
	}
	list_tasks(analysis, view);
	list_reasons(analysis, view, "offcpu.stalls", "What held tasks up", false);
	list_reasons(analysis, view, "offcpu.sleeps", "What tasks slept until", true);
}
