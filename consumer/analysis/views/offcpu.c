// SPDX-License-Identifier: MIT
/* The view `offcpu`: what tasks waited for while they did not run. */
#include "consumer/analysis/views/offcpu_stacks.h"

struct offcpu_view {
	struct view view;
	struct table *tasks;
	struct table *stalls;
	struct table *sleeps;
	struct offcpu_stacks by_stack;
};

struct waiting {
	struct length stalled;
	struct length by_kind[WAIT_RUNNABLE + 1];
};

struct waited_for {
	enum wait_kind kind;
	const char *call;
	const char *waker;
	struct tally time;
};

static void on_wait(void *self, const struct wait *wait)
{
	struct offcpu_view *view = self;
	struct length length = view_wait_length(&view->view, wait);
	const char *call = NULL, *waker = NULL;
	struct waiting *waiting;
	struct waited_for *reason;

	if (!length.ns)
		return;
	if (wait->kind != WAIT_RUNNABLE) {
		call = wait->call;
		waker = waker_name(&wait->waker);
	}
	waiting = task_row(view->tasks, wait->actor, 0);
	reason = task_row(wait->kind == WAIT_SLEEP ? view->sleeps : view->stalls, wait->actor,
			  wait->kind, KEY_OF(call), KEY_OF(waker));
	if (!waiting || !reason)
		return;
	length_add(&waiting->by_kind[wait->kind], length);
	if (wait->kind != WAIT_SLEEP)
		length_add(&waiting->stalled, length);
	if (!reason->time.count)
		*reason = (struct waited_for){ wait->kind, call, waker };
	tally_add(&reason->time, length, wait->when.end);
}

static void list_task(struct table *table, const struct who *task, const void *row)
{
	const struct waiting *waiting = row;
	const struct length *by_kind = waiting->by_kind;

	ADD_CELLS(table, TASK_CELLS(task), cell_length(waiting->stalled),
		  cell_length(by_kind[WAIT_RUNNABLE]),
		  cell_if(table->model->has.requests, cell_length(by_kind[WAIT_DISK])),
		  cell_length(by_kind[WAIT_BLOCKED]), cell_length(by_kind[WAIT_SLEEP]));
}

static void list_reason(struct table *table, const struct who *task, const void *row)
{
	static const char *const states[] = {
		[WAIT_SLEEP] = "asleep",
		[WAIT_BLOCKED] = "blocked",
		[WAIT_DISK] = "disk",
		[WAIT_RUNNABLE] = "runnable",
	};
	const struct waited_for *reason = row;

	ADD_CELLS(table, TASK_CELLS(task), cell_text(states[reason->kind]), cell_text(reason->call),
		  cell_text(reason->waker), cell_number(reason->time.count),
		  TALLY_CELLS(&reason->time));
}

static const struct table_type tasks = {
	"offcpu",
	"Time off the CPU by task",
	"stalled_ns",
	COLUMNS(TASK_COLUMNS, { "stalled_ns", "Held up", REPORT_NS },
		{ "runnable_ns", "For a CPU", REPORT_NS }, { "disk_ns", "For a disk", REPORT_NS },
		{ "blocked_ns", "Blocked", REPORT_NS }, { "asleep_ns", "Asleep", REPORT_NS }),
	ROWS(struct waiting, list_task),
};

#define REASONS                                                                                 \
	"total_ns",                                                                             \
		COLUMNS(TASK_COLUMNS, { "state", "State", REPORT_TEXT },                        \
			{ "syscall", "In", REPORT_TEXT }, { "waker", "Woken by", REPORT_TEXT }, \
			{ "count", "Times", REPORT_COUNT }, TALLY_COLUMNS),                     \
		.detail = true, ROWS(struct waited_for, list_reason)

static const struct table_type stalls = { "offcpu.stalls", "What held tasks up", REASONS };
static const struct table_type sleeps = { "offcpu.sleeps", "What tasks slept until", REASONS };

static const char *start(struct view *base)
{
	struct offcpu_view *view = (struct offcpu_view *)base;
	bool has_states = base->model->has.switches && base->model->has.wakeups;
	bool has_stacks = profile_may_name_time(base->model);

	if (!has_states && !has_stacks)
		return "-e sched_switch,sched_waking";
	view->tasks = view_task_table(base, &tasks);
	view->stalls = view_task_table(base, &stalls);
	view->sleeps = view_task_table(base, &sleeps);
	if (has_states)
		model_listen(base->model, wait, on_wait, view);
	else
		view_note(base, "To tell sleep from waiting for a CPU, record sched_waking too.");
	if (has_stacks)
		offcpu_stacks_start(&view->by_stack, base);
	return NULL;
}

static void finish(struct view *base)
{
	offcpu_stacks_finish(&((struct offcpu_view *)base)->by_stack);
}

const struct view_type view_offcpu = { sizeof(struct offcpu_view), start, finish };
