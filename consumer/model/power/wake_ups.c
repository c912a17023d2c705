// SPDX-License-Identifier: MIT
/*
 * The interrupt that wakes a CPU comes before or after the cpu_idle event, as the driver has it, so
 * a period's cause is settled only when a task runs or the next period begins.
 */
#include "consumer/model/power/wake_ups.h"

#include "consumer/read/item/stack.h"

/* What has ended a CPU's last period, as far as is known yet. */
struct exit {
	bool pending;
	const struct interrupt *interrupt;
	u64 interrupt_time;
	const char *timer;
	const char *woken;
	bool woken_is_selected;
};

static struct wake_up find_waker(const struct exit *exit, const struct actor *next)
{
	const struct interrupt *interrupt = exit->interrupt;

	/* Another CPU has done it: the interest is in who did, there. */
	if ((!interrupt || interrupt->is_ipi) && next && actor_is_runnable(next)) {
		const struct waker *waker = &next->wait.waker;

		if (waker->task.serial)
			return (struct wake_up){ "task", waker->task.comm };
		if (waker->interrupt)
			interrupt = waker->interrupt;
	}
	if (!interrupt)
		return (struct wake_up){ "unknown" };
	if (interrupt->is_timer)
		return (struct wake_up){ "timer", exit->timer ?: interrupt->name };
	return (struct wake_up){ interrupt->is_ipi ? "ipi" : "irq", interrupt->name };
}

/* `next` is the task that now runs, if any. */
static void settle_exit(struct wake_ups *wake_ups, const struct cpu *cpu, const struct actor *next,
			u64 time)
{
	const struct model *model = wake_ups->model;
	struct exit *exit = cpu_data(cpu, wake_ups->cpus);
	bool selected = next ? next->selected : exit->woken_is_selected;
	struct wake_up found;

	if (!exit->pending)
		return;
	exit->pending = false;
	if (time < model->start || !cpu->selected || (model->selector.by_task && !selected))
		return;
	found = find_waker(exit, next);
	found.comm = next ? next->who.comm : exit->woken;
	wake_ups->woken(wake_ups->self, cpu, &found);
}

struct idle_fields {
	s64 state;
};

static void on_idle(void *self, const struct event *event, const void *fields)
{
	u32 state = ((const struct idle_fields *)fields)->state;
	struct wake_ups *wake_ups = self;
	struct exit *exit = cpu_data(event->cpu, wake_ups->cpus);

	if (state != IDLE_EXIT) {
		settle_exit(wake_ups, event->cpu, NULL, event->time);
		*exit = (struct exit){ .pending = true };
	}
	wake_ups->idle(wake_ups->self, event, state);
}

struct timer_fields {
	s64 function;
};

/* The tick runs along with most other timers, so any other is the better answer. */
static void on_timer(void *self, const struct event *event, const void *fields)
{
	const struct timer_fields *timer = fields;
	struct wake_ups *wake_ups = self;
	struct exit *exit = cpu_data(event->cpu, wake_ups->cpus);
	char buffer[STACK_NAME_SIZE];
	struct stack_frame frame;

	if (!exit->pending || (exit->timer && strncmp(exit->timer, "tick_", strlen("tick_")) != 0))
		return;
	frame = item_kernel_address(event->item, timer->function);
	if (!frame.symbol)
		snprintf(buffer, sizeof(buffer), "%#llx", frame.address);
	exit->timer = model_string(wake_ups->model, frame.symbol ?: buffer);
}

static void on_handling(void *self, const struct handling *handling)
{
	struct exit *exit = cpu_data(handling->cpu, ((struct wake_ups *)self)->cpus);

	if (exit->interrupt && exit->interrupt_time < handling->when.start)
		return;
	exit->interrupt = handling->interrupt;
	exit->interrupt_time = handling->when.start;
}

static void on_wake(void *self, const struct wait *wait)
{
	struct wake_ups *wake_ups = self;
	const struct cpu *cpu = wake_ups->model->event->cpu;
	struct exit *exit = cpu_data(cpu, wake_ups->cpus);

	if (!wait->waker.interrupt || cpu->current != cpu->idle || exit->woken)
		return;
	exit->woken = wait->actor->who.comm;
	exit->woken_is_selected = wait->actor->selected;
}

static void on_run(void *self, const struct run *run)
{
	if (run->next && !actor_is_idle(run->next))
		settle_exit(self, run->cpu, run->next, run->when.end);
}

static void on_blind_spot(void *self, const struct blind_spot *spot)
{
	struct exit *exit = cpu_data(spot->cpu, ((struct wake_ups *)self)->cpus);

	exit->pending = false;
}

bool wake_ups_follow(struct wake_ups *wake_ups)
{
	static const struct event_field idle[] = { NUMBER_FIELD(idle_fields, state), { 0 } };
	static const struct event_field timer[] = { NUMBER_FIELD(timer_fields, function), { 0 } };
	struct model *model = wake_ups->model;

	if (!model_on(model, "power:cpu_idle", idle, on_idle, wake_ups))
		return false;
	wake_ups->has_timers = model_on(model, "timer:*timer_expire_entry", timer, on_timer,
					wake_ups);
	wake_ups->cpus = model_reserve(model, 0, sizeof(struct exit));
	model_listen(model, handling, on_handling, wake_ups);
	model_listen(model, wake, on_wake, wake_ups);
	model_listen(model, run, on_run, wake_ups);
	model_listen(model, blind_spot, on_blind_spot, wake_ups);
	return true;
}
