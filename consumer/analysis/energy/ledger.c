// SPDX-License-Identifier: MIT
#include "consumer/analysis/energy/ledger.h"

struct cpu_state {
	struct work awake; /* since it last went idle */
	struct wake_up_work *cause; /* of that, or NULL */
	u64 shallow_since; /* or 0 */
};

static double seconds_within(const struct model *model, u64 start, u64 end)
{
	return (double)within_window(model, start, end) / 1e9;
}

static const struct work *rate_of(struct ledger *ledger, const struct cpu *cpu)
{
	return work_per_second(&ledger->energy_model, ledger->model, cpu);
}

/* NULL on failure. */
static struct task_work *row_of(struct ledger *ledger, const struct actor *actor)
{
	struct task_work **row = actor_data(actor, ledger->place);
	struct who who = actor->who;

	if (likely(*row && (*row)->who.comm == who.comm))
		return *row;
	if (ledger->tasks.count >= LEDGER_TASKS_MAX)
		who = (struct who){ .comm = who.comm };
	*row = model_row(ledger->model, &ledger->tasks, MAP_KEY(who.serial, KEY_OF(who.comm)));
	if (*row)
		(*row)->who = who;
	return *row;
}

/* A CPU's work joins `all` only as it goes idle, which saves an addition at every switch. */
static void book(struct ledger *ledger, const struct cpu *cpu, double seconds, struct work *account)
{
	struct cpu_state *state = cpu_data(cpu, ledger->place);
	const struct work *rate = rate_of(ledger, cpu);

	work_add(&state->awake, rate, seconds);
	if (account)
		work_add(account, rate, seconds);
}

static void on_run(void *self, const struct run *run)
{
	struct ledger *ledger = self;
	struct task_work *row;
	double seconds;

	if (actor_is_idle(run->actor) || !run->cpu->selected)
		return;
	seconds = seconds_within(ledger->model, run->when.start, run->when.end);
	if (!(seconds > 0))
		return;
	row = run->actor->selected ? row_of(ledger, run->actor) : NULL;
	book(ledger, run->cpu, seconds, row ? &row->work : NULL);
}

/* One that comes to a running task is part of its run. */
static void on_handling(void *self, const struct handling *handling)
{
	const struct cpu *cpu = handling->cpu;
	struct ledger *ledger = self;

	if (handling->outermost && cpu->current == cpu->idle && cpu->selected &&
	    handling->when.extent == EXTENT_WHOLE)
		book(ledger, cpu,
		     seconds_within(ledger->model, handling->since, handling->when.end),
		     &ledger->of_interrupts);
}

static void on_woken(void *self, const struct cpu *cpu, const struct wake_up *cause)
{
	struct ledger *ledger = self;
	struct cpu_state *state = cpu_data(cpu, ledger->place);

	state->cause =
		model_row(ledger->model, &ledger->wake_up_causes,
			  MAP_KEY(KEY_OF(cause->kind), KEY_OF(cause->name), KEY_OF(cause->comm)));
	if (!state->cause)
		return;
	state->cause->cause = *cause;
	state->cause->count++;
}

static void end_awake(struct ledger *ledger, struct cpu_state *state)
{
	work_add(&ledger->all, &state->awake, 1);
	if (state->cause)
		work_add(&state->cause->work, &state->awake, 1);
	state->awake = (struct work){ 0 };
	state->cause = NULL;
}

static void end_shallow(struct ledger *ledger, struct cpu_state *state, u64 time)
{
	if (state->shallow_since)
		ledger->all.terms[TERM_SHALLOW] += seconds_within(ledger->model,
								  state->shallow_since, time);
	state->shallow_since = 0;
}

static void on_idle(void *self, const struct event *event, u32 idle_state)
{
	struct ledger *ledger = self;
	struct cpu_state *state = cpu_data(event->cpu, ledger->place);
	const struct model *model = ledger->model;

	if (!event->cpu->selected)
		return;
	end_shallow(ledger, state, event->time);
	if (idle_state == IDLE_EXIT) {
		state->awake.terms[TERM_WAKE_UPS] += event->time >= model->start;
		return;
	}
	end_awake(ledger, state);
	if (system_idle_name(&model->system, event->cpu->number, idle_state + 1))
		state->shallow_since = event->time;
}

static void on_blind_spot(void *self, const struct blind_spot *spot)
{
	struct ledger *ledger = self;
	struct cpu_state *state = cpu_data(spot->cpu, ledger->place);

	end_shallow(ledger, state, spot->time);
	end_awake(ledger, state);
}

static void on_stop(void *self, const struct stop *stop)
{
	struct ledger *ledger = self;

	if (stop->kind == STOP_SUSPEND && stop->ends)
		ledger->suspended_ns += within_window(ledger->model, stop->since, stop->time);
}

/* With what is in progress, which the model has not told yet. */
static struct work work_until(void *self, u64 time)
{
	struct ledger *ledger = self;
	struct model *model = ledger->model;
	struct work work = ledger->all;
	const struct cpu *cpu;

	work.terms[TERM_TIME] = seconds_within(model, 0, time);
	for_each_cpu(cpu, model) {
		const struct cpu_state *state = cpu_data(cpu, ledger->place);

		work_add(&work, &state->awake, 1);
		if (state->shallow_since)
			work.terms[TERM_SHALLOW] += seconds_within(model, state->shallow_since,
								   time);
		if (cpu->selected && cpu->current && cpu->current != cpu->idle && !cpu->offline)
			work_add(&work, rate_of(ledger, cpu),
				 seconds_within(model, cpu->since, time));
	}
	return work;
}

static struct source_work *source_of(struct ledger *ledger, const struct hold *hold)
{
	struct source_work *source = model_row(ledger->model, &ledger->sources,
					       MAP_KEY(KEY_OF(hold->name)));

	if (source)
		source->name = hold->name;
	return source;
}

static void on_hold_begun(void *self, const struct hold *hold)
{
	struct source_work *source = source_of(self, hold);

	if (source)
		source->before = work_until(self, hold->when.start);
}

static void on_hold(void *self, const struct hold *hold)
{
	struct source_work *source = source_of(self, hold);
	struct work work = work_until(self, hold->when.end);

	if (!source || !hold->is_selected || hold->when.extent == EXTENT_BROKEN)
		return;
	work_add(&source->work, &work, 1);
	work_add(&source->work, &source->before, -1);
}

void ledger_follow(struct ledger *ledger, struct model *model)
{
	ledger->model = model;
	ledger->tasks.value_size = sizeof(struct task_work);
	ledger->wake_up_causes.value_size = sizeof(struct wake_up_work);
	ledger->sources.value_size = sizeof(struct source_work);
	ledger->place = model_reserve(model, sizeof(struct task_work *), sizeof(struct cpu_state));
	energy_model_reserve(&ledger->energy_model, model);
	model->parts |= PART_SPEEDS;
	model_listen(model, run, on_run, ledger);
	model_listen(model, handling, on_handling, ledger);
	model_listen(model, blind_spot, on_blind_spot, ledger);
	model_listen(model, stop, on_stop, ledger);

	ledger->wake_ups = (struct wake_ups){ model, on_woken, on_idle, ledger };
	ledger->holds = (struct holds){ model, on_hold_begun, on_hold, ledger };
	ledger->meters = (struct meters){ model, work_until, ledger };
	ledger->has_wake_ups = wake_ups_follow(&ledger->wake_ups);
	ledger->has_holds = holds_follow(&ledger->holds);
	ledger->has_meters = meters_follow(&ledger->meters);
}

struct work ledger_finish(struct ledger *ledger)
{
	const struct model *model = ledger->model;
	const struct cpu *cpu;
	struct work all;

	for_each_cpu(cpu, model)
		end_awake(ledger, cpu_data(cpu, ledger->place));
	if (ledger->has_holds)
		holds_finish(&ledger->holds);
	all = work_until(ledger, model->end);
	all.terms[TERM_TIME] -= (double)(model->paused_ns + ledger->suspended_ns) / 1e9;
	all.terms[TERM_TIME] = MAX(all.terms[TERM_TIME], 0);
	return all;
}

void ledger_release(struct ledger *ledger)
{
	meters_release(&ledger->meters);
	holds_release(&ledger->holds);
	energy_model_release(&ledger->energy_model);
	map_release(&ledger->sources);
	map_release(&ledger->wake_up_causes);
	map_release(&ledger->tasks);
}
