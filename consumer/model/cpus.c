// SPDX-License-Identifier: MIT
/* Who runs on each CPU. */
#include "consumer/model/absences.h"
#include "consumer/model/parts.h"

#define AT_ONCE_NS (250 * US)

struct cpu *cpu_get(struct model *model, u32 number)
{
	struct cpu *cpu = model_cpu(model, number), **grown;

	if (cpu)
		return cpu;
	if (number >= model->cpu_count) {
		grown = reallocarray(model->cpus, number + 1UL, sizeof(cpu));
		if (!grown) {
			model_fail(model, -ENOMEM);
			return NULL;
		}
		model->cpus = grown;
		while (model->cpu_count <= number)
			grown[model->cpu_count++] = NULL;
	}
	cpu = model_alloc(model, sizeof(*cpu) + model->cpu_data_size);
	if (!cpu)
		return NULL;
	cpu->number = number;
	cpu->selected = selector_takes_cpu(&model->selector, (int)number);
	cpu->since = cpu->speed_since = model->trace->start;
	cpu->leaving = -1;
	cpu->idle = actor_new_idle(model, number);
	model->cpus[number] = cpu;
	return cpu->idle ? cpu : NULL;
}

int cpus_list(struct model *model)
{
	struct cpu *cpu;

	for (size_t i = model->trace->stream_count; i--;) {
		const struct trace_stream *stream = model->trace->streams[i];

		cpu = cpu_get(model, stream->cpu);
		if (!cpu)
			return -ENOMEM;
		if (stream->channel != RUBATO_CHANNEL_EVENTS)
			continue;
		cpu->traced = true;
		if (stream->count)
			cpu->end = MAX(cpu->end, stream->packets[stream->count - 1].end_time);
	}
	for_each_cpu(cpu, model)
		model->some_untraced |= !cpu->traced;
	return 0;
}

static inline void tell_run(struct model *model, struct cpu *cpu, u64 time, u64 error,
			    struct actor *next, bool preempted)
{
	struct run run = { { MIN(cpu->since, time), time, error_sum(cpu->since_error, error) },
			   cpu->current,
			   cpu,
			   next,
			   preempted };

	cpu->since = MAX(cpu->since, time);
	cpu->since_error = error;
	if (cpu->current && model->has.switches && !cpu->offline)
		model_tell(model, run, &run);
}

void model_cut_run(struct model *model, struct cpu *cpu, u64 time, u64 error)
{
	if (time > cpu->since)
		tell_run(model, cpu, time, error, NULL, false);
}

static void set_current(struct model *model, struct cpu *cpu, struct actor *actor)
{
	struct actor *before = cpu->current;

	cpu->current = actor_hold(actor);
	cpu->leaving = -1;
	actor_drop(model, before);
}

void cpu_switch(struct model *model, const struct event *event, struct actor *next, bool preempted)
{
	struct cpu *cpu = event->cpu;

	tell_run(model, cpu, event->time, event->error, next, preempted);
	if (unlikely(cpu->depth || next->put_aside))
		interrupts_switch(model, cpu, next, event->time);
	cpu->completed_time = 0;
	set_current(model, cpu, next);
	cpu->leaving = event->item->task->tid;
}

static void lose_current(struct model *model, struct cpu *cpu, u64 time)
{
	const struct blind_spot spot = { cpu, time };

	model_tell(model, blind_spot, &spot);
	cpu->since = MAX(cpu->since, time);
	cpu->completed_time = 0;
	if (cpu->current && cpu->current->state == ACTOR_RUNNING)
		cpu->current->state = ACTOR_UNKNOWN;
	set_current(model, cpu, NULL);
}

void cpu_go_blind(struct model *model, struct cpu *cpu, u64 time)
{
	model_cut_run(model, cpu, time, 0);
	interrupts_unwind(model, cpu, 0, time, true);
	lose_current(model, cpu, time);
}

void cpu_adopt(struct model *model, struct cpu *cpu, struct actor *actor, u64 time)
{
	/*
	 * If another was running, a filter has hidden switches, and who ran meanwhile is not known.
	 * If none was, this one has run for as long as the CPU's events are whole.
	 */
	if (cpu->current && model->has.switches) {
		if (follows_absences(model))
			absence_doubt(model, cpu->current);
		lose_current(model, cpu, time);
	}
	set_current(model, cpu, actor);
	if (!model->has.switches || actor == cpu->idle)
		return;
	if (actor->state == ACTOR_WAITING)
		sched_miss_wait(model, actor, time);
	if (follows_absences(model))
		absence_miss(model, actor, time);
	actor->state = ACTOR_RUNNING;
	actor_lose_track(actor, cpu->since);
}

struct actor *cpu_meet_task(struct model *model, struct cpu *cpu, const struct rubato_item *item)
{
	const struct task *task = item->task;
	struct actor *actor = cpu->current;

	/* Its time so far belongs to the old name, and the old cgroup. */
	if (actor && actor->task.tid == task->tid && actor->task.start_ns == task->start_ns &&
	    task_is_named(task) &&
	    (strcmp(actor->task.comm, task->comm) != 0 || actor->task.cgroup != task->cgroup))
		model_cut_run(model, cpu, item->stamp.time, item->stamp.error);
	actor = task->tid ? actor_get(model, task) : cpu->idle;
	if (actor == cpu->idle && !actor_matches(actor, task))
		actor_name(model, actor, task);

	/* The kernel tells of a switch before it makes it, so the old task may have more events. */
	if (actor && actor != cpu->current && task->tid != cpu->leaving)
		cpu_adopt(model, cpu, actor, item->stamp.time);
	return actor;
}

bool occasion_leads_to(const struct occasion *occasion, const struct event *event)
{
	struct occasion now = occasion_of(event);
	u64 within = now.time - MIN(now.time, AT_ONCE_NS);

	if (now.depth)
		within = event->cpu->open[now.depth - 1].handling.when.start;
	else if (event->actor && event->actor->call.syscall)
		within = MAX(event->actor->call.when.start, now.time - MIN(now.time, MS));
	return occasion->time && occasion->time >= within && occasion->depth == now.depth &&
	       occasion->serial == now.serial;
}
