// SPDX-License-Identifier: MIT
/*
 * The view `idle`: how long the CPUs slept, and what woke them. The interrupt that does so comes
 * before or after the cpu_idle event, as the driver has it, so a period's cause is settled only
 * when a task runs or the next period begins.
 */
#include "consumer/analysis/views/view.h"
#include "consumer/read/item/stack.h"

#define IDLE_EXIT 0xffffffff

struct idle_view {
	struct view view;
	struct table *states;
	struct table *wakers;
	struct place cpus; /* a struct idling in each */
	bool has_timers;
};

struct idling {
	u32 state;
	struct when when; /* its start is 0 unless the CPU is in that state */
	bool has_idled;
	bool has_worked;

	/* What has ended the last period, as far as is known yet. */
	struct {
		bool pending;
		const struct interrupt *interrupt;
		u64 interrupt_time;
		const char *timer;
		const char *woken;
		bool woken_is_selected;
	} exit;
};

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

static struct idle_waker find_waker(const struct idling *idling, const struct actor *next)
{
	const struct interrupt *interrupt = idling->exit.interrupt;

	/* Another CPU has done it: the interest is in who did, there. */
	if ((!interrupt || interrupt->is_ipi) && next && actor_is_runnable(next)) {
		const struct waker *waker = &next->wait.waker;

		if (waker->task.serial)
			return (struct idle_waker){ "task", waker->task.comm };
		if (waker->interrupt)
			interrupt = waker->interrupt;
	}
	if (!interrupt)
		return (struct idle_waker){ "unknown" };
	if (interrupt->is_timer)
		return (struct idle_waker){ "timer", idling->exit.timer ?: interrupt->name };
	return (struct idle_waker){ interrupt->is_ipi ? "ipi" : "irq", interrupt->name };
}

/* `next` is the task that now runs, if any. */
static void settle_exit(struct idle_view *view, const struct cpu *cpu, const struct actor *next,
			u64 time)
{
	const struct model *model = view->view.model;
	struct idling *idling = cpu_data(cpu, view->cpus);
	bool selected = next ? next->selected : idling->exit.woken_is_selected;
	struct idle_waker found, *row;

	if (!idling->exit.pending)
		return;
	idling->exit.pending = false;
	if (time < model->start || !cpu->selected || (model->selector.by_task && !selected))
		return;
	found = find_waker(idling, next);
	found.comm = next ? next->who.comm : idling->exit.woken;
	row = table_row(view->wakers, KEY_OF(found.kind), KEY_OF(found.name), KEY_OF(found.comm));
	if (!row)
		return;
	found.count = row->count + 1;
	*row = found;
}

struct idle_fields {
	s64 state;
};

static void on_idle(void *self, const struct event *event, const void *fields)
{
	u32 state = ((const struct idle_fields *)fields)->state;
	struct idle_view *view = self;
	struct idling *idling = cpu_data(event->cpu, view->cpus);

	end_state(view, event->cpu, event->time, event->error);
	if (state == IDLE_EXIT)
		return;
	settle_exit(view, event->cpu, NULL, event->time);
	memset(&idling->exit, 0, sizeof(idling->exit));
	idling->exit.pending = true;
	idling->state = state;
	idling->when = (struct when){ event->time, .error = event->error };
}

struct timer_fields {
	s64 function;
};

/* The tick runs along with most other timers, so any other is the better answer. */
static void on_timer(void *self, const struct event *event, const void *fields)
{
	const struct timer_fields *timer = fields;
	struct idle_view *view = self;
	struct idling *idling = cpu_data(event->cpu, view->cpus);
	const char *known = idling->exit.timer;
	char buffer[STACK_NAME_SIZE];
	struct stack_frame frame;

	if (!idling->exit.pending || (known && strncmp(known, "tick_", strlen("tick_")) != 0))
		return;
	frame = item_kernel_address(event->item, timer->function);
	if (!frame.symbol)
		snprintf(buffer, sizeof(buffer), "%#llx", frame.address);
	idling->exit.timer = model_string(view->view.model, frame.symbol ?: buffer);
}

static void on_handling(void *self, const struct handling *handling)
{
	struct idling *idling = cpu_data(handling->cpu, ((struct idle_view *)self)->cpus);

	if (idling->exit.interrupt && idling->exit.interrupt_time < handling->when.start)
		return;
	idling->exit.interrupt = handling->interrupt;
	idling->exit.interrupt_time = handling->when.start;
}

static void on_wake(void *self, const struct wait *wait)
{
	struct idle_view *view = self;
	const struct cpu *cpu = view->view.model->event->cpu;
	struct idling *idling = cpu_data(cpu, view->cpus);

	if (!wait->waker.interrupt || cpu->current != cpu->idle || idling->exit.woken)
		return;
	idling->exit.woken = wait->actor->who.comm;
	idling->exit.woken_is_selected = wait->actor->selected;
}

static void on_run(void *self, const struct run *run)
{
	struct idle_view *view = self;
	struct idling *idling = cpu_data(run->cpu, view->cpus);

	if (run->next && !actor_is_idle(run->next))
		settle_exit(view, run->cpu, run->next, run->when.end);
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
	idling->exit.pending = false;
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

	ADD_CELLS(table, cell_text(waker->kind), cell_text(waker->name), cell_text(waker->comm),
		  cell_number(waker->count),
		  cell_ratio((double)waker->count, (double)table->report->recorded_ns / 1e9));
}

static void finish(struct view *base)
{
	struct idle_view *view = (struct idle_view *)base;
	const struct cpu *cpu;

	if (!has_interrupts(base->model) || !base->model->has.switches)
		view_note(base, "To see what wakes a CPU, record with -e default.");
	else if (!view->has_timers)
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
	static const struct event_field idle[] = { NUMBER_FIELD(idle_fields, state), { 0 } };
	static const struct event_field timer[] = { NUMBER_FIELD(timer_fields, function), { 0 } };
	struct idle_view *view = (struct idle_view *)base;
	struct model *model = base->model;

	if (!model_on(model, "power:cpu_idle", idle, on_idle, view))
		return "-e cpu_idle";
	view->has_timers = model_on(model, "timer:*timer_expire_entry", timer, on_timer, view);
	view->states = view_table(base, &states);
	view->wakers = view_table(base, &wakers);
	view->cpus = model_reserve(model, 0, sizeof(struct idling));
	model_listen(model, handling, on_handling, view);
	model_listen(model, wake, on_wake, view);
	model_listen(model, run, on_run, view);
	model_listen(model, blind_spot, on_blind_spot, view);
	return NULL;
}

const struct view_type view_idle = { sizeof(struct idle_view), start, finish };
