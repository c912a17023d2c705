// SPDX-License-Identifier: MIT
/*
 * Who has lately had each CPU. When a CPU's history is full, it grows if a task has been waiting
 * for that CPU through much of it. Otherwise its older half goes, once the candidates that need
 * that have been examined. So it is as long as the waits are, and not as the trace is.
 */
#include "consumer/analysis/findings/findings.h"

#define SLICES_MIN 4096
#define SLICES_MAX (1 << 20)
#define ROOM 8 /* for so many times the longest wait, since examining early is often in vain */

struct cpu_history {
	struct slice *slices;
	size_t count;
	size_t capacity;
	u64 stolen; /* from the run in progress */
	const struct interrupt *interrupt;
};

static struct cpu_history *history_of(const struct findings *findings, const struct cpu *cpu)
{
	return cpu_data(cpu, findings->histories);
}

static void runner_drop(struct runner *runner)
{
	if (runner && !--runner->users)
		free(runner);
}

static struct runner *runner_hold(struct findings *findings, const struct actor *actor)
{
	struct runner **runner = actor_data(actor, findings->histories);

	if (actor_is_idle(actor))
		return NULL;
	if (unlikely(!*runner)) {
		*runner = model_alloc(findings->model, sizeof(**runner));
		if (!*runner)
			return NULL;
		**runner = (struct runner){ actor->who, .of_kernel = actor->of_kernel, .users = 1 };
	}
	(*runner)->cgroup_id = actor->task.cgroup;
	(*runner)->users++;
	return *runner;
}

static bool is_too_short(const struct model *model, const struct cpu *cpu,
			 const struct cpu_history *history)
{
	const struct actor *actor;
	u64 recent;

	/* The search below must be rare, too. */
	if (history->capacity < MAX(SLICES_MIN, model->tids.count))
		return true;
	recent = history->slices[history->count - history->count / ROOM].start;
	LIST_FOREACH(actor, &model->actors, link)
		if (actor_is_runnable(actor) && actor->queue == cpu->number &&
		    actor->queued_since < recent && actor->queued_since >= model->whole_since &&
		    actor->queued_since >= history->slices[0].start)
			return true;
	return false;
}

static void drop_oldest(struct cpu_history *history, size_t count)
{
	for (size_t i = 0; i < count; i++)
		runner_drop(history->slices[i].runner);
	history->count -= count;
	if (history->count)
		memmove(history->slices, history->slices + count,
			history->count * sizeof(*history->slices));
}

static bool make_room(struct findings *findings, const struct cpu *cpu, struct cpu_history *history)
{
	size_t half = history->count / 2, capacity = MAX(2 * history->capacity, SLICES_MIN);
	struct slice *grown;

	if (capacity > SLICES_MAX || !is_too_short(findings->model, cpu, history)) {
		candidates_examine(findings, cpu->number, history->slices[half].start);
		drop_oldest(history, half);
		return true;
	}
	grown = reallocarray(history->slices, capacity, sizeof(*grown));
	if (!grown) {
		model_fail(findings->model, -ENOMEM);
		return false;
	}
	history->slices = grown;
	history->capacity = capacity;
	return true;
}

static void on_run(void *self, const struct run *run)
{
	struct findings *findings = self;
	struct cpu_history *history = history_of(findings, run->cpu);

	if (!when_length(&run->when))
		return;
	if (unlikely(history->count == history->capacity) &&
	    !make_room(findings, run->cpu, history))
		return;
	history->slices[history->count++] = (struct slice){
		.start = run->when.start,
		.end = run->when.end,
		.stolen = history->stolen,
		.interrupt = history->interrupt,
		.runner = runner_hold(findings, run->actor),
		.comm = run->actor->who.comm,
		.prio = run->actor->prio,
	};
	history->stolen = 0;
	history->interrupt = NULL;
	/* Now, so that examining sees all that has ended. */
	if (unlikely(history->count == history->capacity))
		make_room(findings, run->cpu, history);
}

/* A long interrupt gets a slice of its own. Short ones count as spread over their task's. */
static void on_handling(void *self, const struct handling *handling)
{
	struct findings *findings = self;
	struct cpu_history *history = history_of(findings, handling->cpu);
	u64 length = handling->when.end - handling->since;

	if (!handling->outermost || handling->when.extent != EXTENT_WHOLE)
		return;
	if (length >= findings->notable_ns)
		model_cut_run(findings->model, handling->cpu, handling->since, 0);
	history->stolen += length;
	history->interrupt = handling->longest;
	if (length >= findings->notable_ns)
		model_cut_run(findings->model, handling->cpu, handling->when.end, 0);
}

static void on_blind_spot(void *self, const struct blind_spot *spot)
{
	history_of(self, spot->cpu)->stolen = 0;
}

static void on_forget(void *self, struct actor *actor)
{
	struct runner **runner = actor_data(actor, ((struct findings *)self)->histories);

	runner_drop(TAKE(*runner));
}

void history_listen(struct findings *findings)
{
	struct model *model = findings->model;

	findings->histories = model_reserve(model, sizeof(struct runner *),
					    sizeof(struct cpu_history));
	model_listen(model, run, on_run, findings);
	model_listen(model, handling, on_handling, findings);
	model_listen(model, blind_spot, on_blind_spot, findings);
	model_listen(model, forget, on_forget, findings);
}

void histories_release(struct findings *findings)
{
	struct actor *actor;
	struct cpu *cpu;

	LIST_FOREACH(actor, &findings->model->actors, link)
		on_forget(findings, actor);
	for_each_cpu(cpu, findings->model) {
		struct cpu_history *history = history_of(findings, cpu);

		drop_oldest(history, history->count);
		free(history->slices);
	}
}

const struct slice *history_since(const struct findings *findings, const struct cpu *cpu, u64 time,
				  const struct slice **end)
{
	const struct cpu_history *history = history_of(findings, cpu);
	size_t low = 0, high = history->count;

	*end = NULL;
	if (!history->count)
		return NULL;
	while (low < high) {
		size_t middle = low + (high - low) / 2;

		if (history->slices[middle].end <= time)
			low = middle + 1;
		else
			high = middle;
	}
	*end = history->slices + history->count;
	return history->slices + low;
}
