// SPDX-License-Identifier: MIT
/* The view `idle`: how long the CPUs slept, and what woke them. */
#include "consumer/analysis/views/view.h"
#include "consumer/model/power/wake_ups.h"

struct idle_view {
	struct view view;
	struct table *states;
	struct table *wakers;
	struct place cpus; /* a struct idling in each */
	struct wake_ups wake_ups;
};

struct idling {
	u32 state;
	struct when when; /* its start is 0 unless the CPU is in that state */
	bool has_idled;
	bool has_worked;
};

struct idle_state {
	u32 cpu;
	u32 state;
	struct tally time;
};

struct idle_waker {
	struct wake_up cause;
	u64 count;
};

static void end_state(struct idle_view *view, const struct cpu *cpu, u64 time, u64 error)
{
	struct idling *idling = cpu_data(cpu, view->cpus);
	struct length length = { within_window(view->view.model, idling->when.start, time),
				 error_sum(idling->when.error, error) };
	struct idle_state *row = NULL;

	if (idling->when.start && length.ns && cpu->selected)
		row = table_row(view->states, cpu->number, idling->state);
	idling->when.start = 0;
	if (!row)
		return;
	row->cpu = cpu->number;
	row->state = idling->state;
	tally_add(&row->time, length, time);
}

static void on_woken(void *self, const struct cpu *cpu, const struct wake_up *cause)
{
	struct idle_view *view = self;
	struct idle_waker *row;

	row = table_row(view->wakers, KEY_OF(cause->kind), KEY_OF(cause->name),
			KEY_OF(cause->comm));
	if (!row)
		return;
	row->cause = *cause;
	row->count++;
}

static void on_idle(void *self, const struct event *event, u32 state)
{
	struct idle_view *view = self;
	struct idling *idling = cpu_data(event->cpu, view->cpus);

	end_state(view, event->cpu, event->time, event->error);
	if (state == IDLE_EXIT)
		return;
	idling->state = state;
	idling->when = (struct when){ event->time, .error = event->error };
}

static void on_run(void *self, const struct run *run)
{
	struct idle_view *view = self;
	struct idling *idling = cpu_data(run->cpu, view->cpus);

	if (!length_in_window(view->view.model, &run->when).ns)
		return;
	idling->has_idled |= actor_is_idle(run->actor);
	idling->has_worked |= !actor_is_idle(run->actor);
}

static void on_blind_spot(void *self, const struct blind_spot *spot)
{
	struct idle_view *view = self;
	struct idling *idling = cpu_data(spot->cpu, view->cpus);

	if (spot->time >= MIN(spot->cpu->end, view->view.model->end))
		end_state(view, spot->cpu, spot->time, 0);
	view->view.output->left_out += idling->when.start && spot->time > view->view.model->start;
	idling->when.start = 0;
}

static void list_state(struct table *table, const struct who *task, const void *row)
{
	const struct idle_state *state = row;

	ADD_CELLS(table, cell_number(state->cpu), cell_number(state->state),
		  cell_text(system_idle_name(&table->model->system, state->cpu, state->state)),
		  cell_percent(state->time.total.ns, table->report->recorded_ns),
		  cell_number(state->time.count), TALLY_CELLS(&state->time));
}

static void list_waker(struct table *table, const struct who *task, const void *row)
{
	const struct idle_waker *waker = row;

	ADD_CELLS(table, cell_text(waker->cause.kind), cell_text(waker->cause.name),
		  cell_text(waker->cause.comm), cell_number(waker->count),
		  cell_ratio((double)waker->count, (double)table->report->recorded_ns / 1e9));
}

static void finish(struct view *base)
{
	struct idle_view *view = (struct idle_view *)base;
	const struct cpu *cpu;

	if (!has_interrupts(base->model) || !base->model->has.switches)
		view_note(base, "To see what wakes a CPU, record with -e default.");
	else if (!view->wake_ups.has_timers)
		view_note(base, "To name the timers, record with -e default,power.");
	for_each_cpu(cpu, base->model) {
		const struct idling *idling = cpu_data(cpu, view->cpus);

		if (cpu->selected && idling->has_worked && !idling->has_idled)
			view_note(base,
				  "CPU %u never idled: --view cpu --cpu %u shows what ran there.",
				  cpu->number, cpu->number);
	}
}

static const struct table_type states = {
	"idle",
	"Time in each idle state",
	COLUMNS({ "cpu", "CPU", REPORT_ID }, { "state", "State", REPORT_ID },
		{ "name", "Name", REPORT_TEXT }, { "percent", "Share", REPORT_PERCENT },
		{ "count", "Entered", REPORT_COUNT }, TALLY_COLUMNS),
	ROWS(struct idle_state, list_state),
};

static const struct table_type wakers = {
	"idle.wakers",
	"What woke the CPUs",
	"count",
	COLUMNS({ "kind", "Kind", REPORT_TEXT }, { "name", "Woken by", REPORT_TEXT },
		{ "comm", "To run", REPORT_TEXT }, { "count", "Times", REPORT_COUNT },
		{ "per_second", "Per second", REPORT_REAL }),
	ROWS(struct idle_waker, list_waker),
};

static const char *start(struct view *base)
{
	struct idle_view *view = (struct idle_view *)base;
	struct model *model = base->model;

	view->wake_ups = (struct wake_ups){ model, on_woken, on_idle, view };
	if (!wake_ups_follow(&view->wake_ups))
		return "-e cpu_idle";
	view->states = view_table(base, &states);
	view->wakers = view_table(base, &wakers);
	view->cpus = model_reserve(model, 0, sizeof(struct idling));
	model_listen(model, run, on_run, view);
	model_listen(model, blind_spot, on_blind_spot, view);
	return NULL;
}

const struct view_type view_idle = { sizeof(struct idle_view), start, finish };
