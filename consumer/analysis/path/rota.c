// SPDX-License-Identifier: MIT
/*
 * Who has lately had each CPU. When a CPU's rota is full, it grows if a task has been waiting
 * for that CPU through much of it. Otherwise its older half goes, once the waits that need
 * that have been examined. So it is as long as the waits are, and not as the trace is.
 */
#include "consumer/analysis/path/slices.h"

#define SLICES_MIN 4096
#define SLICES_MAX (1 << 20)
#define LONG_INTERRUPT_NS (100 * US)
#define ROOM 8 /* for so many times the longest wait, since examining early is often in vain */

struct cpu_rota {
	struct slice *slices;
	size_t count;
	size_t capacity;
	u64 stolen; /* from the run in progress */
	const struct interrupt *interrupt;
	const struct spot *spot;
	u64 idle_until; /* the end of the idle task's last slice */
};

static struct cpu_rota *rota_of(const struct rota *rota, const struct cpu *cpu)
{
	return cpu_data(cpu, rota->place);
}

static void runner_drop(struct runner *runner)
{
	if (runner && !--runner->users)
		free(runner);
}

static struct runner *runner_hold(struct rota *rota, const struct actor *actor)
{
	struct runner **runner = actor_data(actor, rota->place);

	if (actor_is_idle(actor))
		return NULL;
	if (unlikely(!*runner)) {
		*runner = model_alloc(rota->model, sizeof(**runner));
		if (!*runner)
			return NULL;
		**runner = (struct runner){ actor->who, .of_kernel = actor->of_kernel, .users = 1 };
	}
	(*runner)->cgroup_id = actor->task.cgroup;
	(*runner)->users++;
	return *runner;
}

static bool is_too_short(const struct model *model, const struct cpu *cpu,
			 const struct cpu_rota *of_cpu)
{
	const struct actor *actor;
	u64 recent;

	/* The search below must be rare, too. */
	if (of_cpu->capacity < MAX(SLICES_MIN, model->tids.count))
		return true;
	recent = of_cpu->slices[of_cpu->count - of_cpu->count / ROOM].start;
	LIST_FOREACH(actor, &model->actors, link)
		if (actor_is_runnable(actor) && actor->queue == cpu->number &&
		    actor->queued_since < recent && actor->queued_since >= model->whole_since &&
		    actor->queued_since >= of_cpu->slices[0].start)
			return true;
	return false;
}

static void drop_oldest(struct cpu_rota *of_cpu, size_t count)
{
	for (size_t i = 0; i < count; i++)
		runner_drop(of_cpu->slices[i].runner);
	of_cpu->count -= count;
	if (of_cpu->count)
		memmove(of_cpu->slices, of_cpu->slices + count,
			of_cpu->count * sizeof(*of_cpu->slices));
}

static bool make_room(struct rota *rota, const struct cpu *cpu, struct cpu_rota *of_cpu)
{
	size_t half = of_cpu->count / 2, capacity = MAX(2 * of_cpu->capacity, SLICES_MIN);
	struct slice *grown;

	if (capacity > SLICES_MAX || !is_too_short(rota->model, cpu, of_cpu)) {
		if (rota->before_drop)
			rota->before_drop(rota->context, cpu->number, of_cpu->slices[half].start);
		drop_oldest(of_cpu, half);
		return true;
	}
	grown = reallocarray(of_cpu->slices, capacity, sizeof(*grown));
	if (!grown) {
		model_fail(rota->model, -ENOMEM);
		return false;
	}
	of_cpu->slices = grown;
	of_cpu->capacity = capacity;
	return true;
}

static void on_run(void *self, const struct run *run)
{
	struct rota *rota = self;
	struct cpu_rota *of_cpu = rota_of(rota, run->cpu);

	if (!when_length(&run->when))
		return;
	if (unlikely(of_cpu->count == of_cpu->capacity) && !make_room(rota, run->cpu, of_cpu))
		return;
	of_cpu->slices[of_cpu->count++] = (struct slice){
		.start = run->when.start,
		.end = run->when.end,
		.stolen = of_cpu->stolen,
		.interrupt = of_cpu->interrupt,
		.spot = TAKE(of_cpu->spot),
		.runner = runner_hold(rota, run->actor),
		.comm = run->actor->who.comm,
		.prio = run->actor->prio,
	};
	of_cpu->stolen = 0;
	of_cpu->interrupt = NULL;
	if (actor_is_idle(run->actor))
		of_cpu->idle_until = run->when.end;
	/* Now, so that examining sees all that has ended. */
	if (unlikely(of_cpu->count == of_cpu->capacity))
		make_room(rota, run->cpu, of_cpu);
}

/* A long interrupt gets a slice of its own. Short ones count as spread over their task's. */
static void on_handling(void *self, const struct handling *handling)
{
	struct rota *rota = self;
	struct cpu_rota *of_cpu = rota_of(rota, handling->cpu);
	u64 length = handling->when.end - handling->since;

	if (!handling->outermost || handling->when.extent != EXTENT_WHOLE)
		return;
	if (length >= LONG_INTERRUPT_NS)
		model_cut_run(rota->model, handling->cpu, handling->since, 0);
	of_cpu->stolen += length;
	of_cpu->interrupt = handling->longest;
	if (length >= LONG_INTERRUPT_NS)
		model_cut_run(rota->model, handling->cpu, handling->when.end, 0);
}

void rota_add_sample(struct rota *rota, const struct event *sample, const struct spot *spot)
{
	struct cpu *cpu = sample->cpu;
	struct cpu_rota *of_cpu = rota_of(rota, cpu);

	if (of_cpu->spot)
		model_cut_run(rota->model, cpu,
			      cpu->depth ? cpu->open[0].handling.since : sample->time, 0);
	of_cpu->spot = spot;
}

static void on_blind_spot(void *self, const struct blind_spot *spot)
{
	struct cpu_rota *of_cpu = rota_of(self, spot->cpu);

	of_cpu->stolen = 0;
	of_cpu->spot = NULL;
}

static void on_forget(void *self, struct actor *actor)
{
	struct runner **runner = actor_data(actor, ((struct rota *)self)->place);

	runner_drop(TAKE(*runner));
}

void rota_listen(struct rota *rota, struct model *model)
{
	rota->model = model;
	rota->place = model_reserve(model, sizeof(struct runner *), sizeof(struct cpu_rota));
	model_listen(model, run, on_run, rota);
	model_listen(model, handling, on_handling, rota);
	model_listen(model, blind_spot, on_blind_spot, rota);
	model_listen(model, forget, on_forget, rota);
}

void rota_release(struct rota *rota)
{
	struct actor *actor;
	struct cpu *cpu;

	LIST_FOREACH(actor, &rota->model->actors, link)
		on_forget(rota, actor);
	for_each_cpu(cpu, rota->model) {
		struct cpu_rota *of_cpu = rota_of(rota, cpu);

		drop_oldest(of_cpu, of_cpu->count);
		free(of_cpu->slices);
	}
}

const struct slice *rota_since(const struct rota *rota, const struct cpu *cpu, u64 time,
			       const struct slice **end)
{
	const struct cpu_rota *of_cpu = rota_of(rota, cpu);
	size_t low = 0, high = of_cpu->count;

	*end = NULL;
	if (!of_cpu->count)
		return NULL;
	while (low < high) {
		size_t middle = low + (high - low) / 2;

		if (of_cpu->slices[middle].end <= time)
			low = middle + 1;
		else
			high = middle;
	}
	*end = of_cpu->slices + of_cpu->count;
	return of_cpu->slices + low;
}

bool rota_is_within(const struct rota *rota, const struct cpu *cpu, u64 time, size_t slices)
{
	const struct cpu_rota *of_cpu = rota_of(rota, cpu);

	return of_cpu->count <= slices || of_cpu->slices[of_cpu->count - slices].start <= time;
}

bool rota_has_idled(const struct rota *rota, const struct cpu *cpu, u64 since)
{
	return rota_of(rota, cpu)->idle_until > since;
}
