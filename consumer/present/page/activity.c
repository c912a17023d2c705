// SPDX-License-Identifier: MIT
#include "consumer/present/page/activity.h"

#include <sys/param.h>

#include "consumer/base/array.h"
#include "consumer/base/text/outbuf.h"
#include "consumer/present/text/hint.h"

#define STATE_ASLEEP 0xff
#define STATE_BLOCKED 2
#define ERRNO_MAX 4095
#define LABEL_ROOM (SCHEMA_NAME_MAX + TIMELINE_PATH_MAX + 2 * OUTBUF_SLACK)

/* The first of these to start a class's name is its meaning, if it has the integer fields. */
static const struct {
	const char *prefix;
	enum activity_kind kind;
	const char *fields[3];
} meanings[] = {
	{ "sched:sched_switch", ACTIVITY_SWITCH, { "prev_pid", "prev_state", "next_pid" } },
	{ "sched:sched_waking", ACTIVITY_WAKE, { "pid" } },
	{ "sched:sched_wakeup", ACTIVITY_WAKE, { "pid" } },
	{ "irq:irq_handler_entry", ACTIVITY_IRQ, { "irq" } },
	{ "irq:irq_handler_exit", ACTIVITY_IRQ_END },
	{ "irq:softirq_entry", ACTIVITY_SOFTIRQ, { "vec" } },
	{ "irq:softirq_exit", ACTIVITY_SOFTIRQ_END },
	{ "syscalls:sys_enter_", ACTIVITY_CALL },
	{ "syscalls:sys_exit_", ACTIVITY_RETURN, { "ret" } },
};

/* The first that is text: an IRQ's name, or a call's path. */
static int text_field(const struct schema_class *class)
{
	for (u32 i = 0; i < class->field_count; i++)
		if (class->fields[i].type == SCHEMA_STRING)
			return i;
	return -ENOENT;
}

struct activity activity_of(struct timeline *timeline, const struct schema_class *class)
{
	struct activity activity = { .fields[1] = text_field(class) };
	struct vector vector = vector_of(class);
	size_t i = 0;

	if (vector.end) {
		activity.kind = vector.end == VECTOR_ENTRY ? ACTIVITY_VECTOR : ACTIVITY_IRQ_END;
		activity.label = timeline_label(timeline, vector.name, vector.name_length);
		return activity;
	}
	while (i < ARRAY_SIZE(meanings) && !(activity.call = name_after(class, meanings[i].prefix)))
		i++;
	if (!activity.call)
		return activity;
	for (size_t f = 0; f < ARRAY_SIZE(activity.fields) && meanings[i].fields[f]; f++) {
		activity.fields[f] = integer_field(class, meanings[i].fields[f]);
		if (activity.fields[f] < 0)
			return activity;
	}
	activity.kind = meanings[i].kind;
	return activity;
}

/* Tasks */

static struct timeline_task *add_task(struct timeline *timeline, s32 tid)
{
	struct timeline_task *task = NULL;

	if (!array_grow(&timeline->tasks, timeline->task_count, sizeof(task)))
		task = calloc(1, sizeof(*task));
	if (!task)
		return NULL;
	task->task = (struct task){ tid, -1 };
	task->state = TASK_ASLEEP;
	return timeline->tasks[timeline->task_count++] = task;
}

/* NULL for the idle task, and for none. */
static struct timeline_task *find_task(struct timeline *timeline, const struct rubato_item *event,
				       s32 tid)
{
	const struct task *named = tid == event->task->tid ? event->task :
							     task_table_find(event->tasks, tid);
	struct timeline_task *task = timeline->cpus[event->cpu].running, **place = NULL;

	if (tid <= 0)
		return NULL;
	named = named && named->used ? named : NULL;
	if (!task || task->task.tid != tid || (named && named->start_ns != task->task.start_ns)) {
		place = map_value(map_add(&timeline->tasks_by_tid, &tid, sizeof(tid)));
		if (place && (!*place || (named && (*place)->task.used &&
					  named->start_ns != (*place)->task.start_ns)))
			*place = add_task(timeline, tid);
		task = place ? *place : NULL;
		timeline->failed |= !task;
	}
	if (task && named &&
	    (!task->task.used || memcmp(named->comm, task->task.comm, RUBATO_COMM_SIZE))) {
		task->task = *named;
		task->label = 0;
	}
	return task;
}

static u32 task_label(struct timeline *timeline, struct timeline_task *task)
{
	char text[LABEL_ROOM];

	if (task && !task->label)
		task->label = timeline_label(
			timeline, text, sprintf(text, "%s (%d)", task->task.comm, task->task.tid));
	return task ? task->label : 0;
}

static void set_value(u32 *place, u32 value)
{
	if (place)
		*place = value;
}

/* A wait may have ended on any CPU, so it is left out if any of them missed events meanwhile. */
static void change_state(struct timeline *timeline, struct timeline_task *task, u64 time,
			 enum task_lane state, u32 value)
{
	if (task->state != TASK_RUNNING && task->state != TASK_ASLEEP &&
	    !gaps_cross(&timeline->gaps, task->state_since, time))
		set_value(lanes_add(&timeline->task_pool, &task->lanes[task->state],
				    task->state_since, time, 1),
			  task->state_value);
	task->state = state;
	task->state_value = value;
	task->state_since = time;
}

static void end_run(struct timeline *timeline, u32 number, u64 time)
{
	struct timeline_cpu *cpu = &timeline->cpus[number];
	struct timeline_task *task = TAKE(cpu->running);
	u64 since = cpu->since[CPU_TASKS];

	if (!task)
		return;
	if (task->state == TASK_RUNNING)
		task->state = TASK_ASLEEP;
	if (time < since)
		return;
	if (cpu->shown)
		set_value(lanes_add(&timeline->cpu_pool, &cpu->lanes[CPU_TASKS], since, time, 1),
			  task_label(timeline, task));
	set_value(lanes_add(&timeline->task_pool, &task->lanes[TASK_RUNNING], since, time, 1),
		  number);
	task->running_ns += cpu->shown ? time - since : 0;
}

static void begin_run(struct timeline *timeline, struct timeline_cpu *cpu,
		      struct timeline_task *task, u64 time)
{
	cpu->known = true;
	cpu->running = task;
	cpu->since[CPU_TASKS] = time;
	if (task)
		change_state(timeline, task, MAX(time, task->state_since), TASK_RUNNING, 0);
}

static void follow_switch(struct timeline *timeline, const int *fields,
			  const struct rubato_item *event)
{
	struct timeline_task *prev = find_task(timeline, event, field_number(event, fields[0]));
	struct timeline_task *next = find_task(timeline, event, field_number(event, fields[2]));
	struct timeline_cpu *cpu = &timeline->cpus[event->cpu];
	u64 state = field_number(event, fields[1]), time = event->stamp.time;

	/* If another task was thought to run, a filter has hidden switches. */
	if (cpu->running != prev)
		cpu->since[CPU_TASKS] = UINT64_MAX;
	end_run(timeline, event->cpu, time);
	if (prev && !(state & STATE_ASLEEP))
		change_state(timeline, prev, time, TASK_PREEMPTED, task_label(timeline, next));
	else if (prev)
		change_state(timeline, prev, time,
			     state & STATE_BLOCKED ? TASK_BLOCKED : TASK_ASLEEP, 0);
	begin_run(timeline, cpu, next, time);
}

static void follow_wake(struct timeline *timeline, const int *fields,
			const struct rubato_item *event)
{
	struct timeline_task *task = find_task(timeline, event, field_number(event, fields[0]));
	struct timeline_cpu *cpu = &timeline->cpus[event->cpu];

	if (!task || !timeline->scheduled || task->state == TASK_RUNNING)
		return;
	if ((task->state == TASK_WOKEN || task->state == TASK_PREEMPTED) &&
	    !gaps_cross(&timeline->gaps, task->state_since, event->stamp.time))
		return;
	change_state(timeline, task, event->stamp.time, TASK_WOKEN,
		     cpu->values[CPU_IRQS]	       ?:
			     cpu->values[CPU_SOFTIRQS] ?:
							 task_label(timeline, cpu->running));
}

/* Syscalls */

static void follow_call(struct timeline *timeline, const struct activity *activity,
			const struct rubato_item *event)
{
	struct timeline_task *task = find_task(timeline, event, event->task->tid);
	struct field_value path = { 0 };

	if (!task)
		return;
	task->call = activity->call;
	task->call_since = event->stamp.time;
	if (activity->fields[1] >= 0)
		path = field_get(event, activity->fields[1]);
	task->path_length = MIN(path.length, sizeof(task->path));
	if (path.length)
		memcpy(task->path, path.data + path.length - task->path_length, task->path_length);
	if (path.length > sizeof(task->path))
		put_literal(task->path, "…");
}

static void follow_return(struct timeline *timeline, const struct activity *activity,
			  const struct rubato_item *event)
{
	struct timeline_task *task = find_task(timeline, event, event->task->tid);
	const char *call = task ? TAKE(task->call) : NULL, *failure;
	u64 result = field_number(event, activity->fields[0]);
	char text[LABEL_ROOM], *to;
	u32 *place;

	if (!call || strcmp(call, activity->call) ||
	    gaps_cross(&timeline->gaps, task->call_since, event->stamp.time))
		return;
	place = lanes_add(&timeline->task_pool, &task->lanes[TASK_CALLS], task->call_since,
			  event->stamp.time, 1);
	if (!place)
		return;
	to = stpcpy(text, call);
	if (task->path_length)
		to = put_bytes(put_literal(to, " "), task->path, task->path_length);
	failure = result >= (u64)-ERRNO_MAX ? hint_errno_name(-result) : NULL;
	if (failure)
		to = stpcpy(put_literal(to, " → "), failure);
	*place = timeline_label(timeline, text, to - text);
}

/* Interrupts */

static u32 irq_label(struct timeline *timeline, const int *fields, const struct rubato_item *event)
{
	struct field_value name = { (u64)0, (const u8 *)"" };
	char text[LABEL_ROOM], *to;

	if (fields[1] >= 0)
		name = field_get(event, fields[1]);
	to = put_signed(put_literal(text, "IRQ "), field_number(event, fields[0]));
	if (name.length)
		to = put_bytes(put_literal(to, " "), name.data, MIN(name.length, SCHEMA_NAME_MAX));
	return timeline_label(timeline, text, to - text);
}

static u32 softirq_label(struct timeline *timeline, const int *fields,
			 const struct rubato_item *event)
{
	const struct schema_table *table = event->type->class->fields[fields[0]].table;
	char text[LABEL_ROOM], *name = put_literal(text, "softirq ");
	u64 number = field_number(event, fields[0]);

	for (u32 i = 0; table && i < table->count; i++)
		if (table->symbols[i].value == number)
			return timeline_label(timeline, text,
					      stpcpy(name, table->symbols[i].name) - text);
	return timeline_label(timeline, text, put_unsigned(name, number) - text);
}

static void begin_interrupt(struct timeline_cpu *cpu, enum cpu_lane lane, u64 time, u32 label)
{
	cpu->since[lane] = time;
	cpu->values[lane] = label;
}

static void end_interrupt(struct timeline *timeline, struct timeline_cpu *cpu, enum cpu_lane lane,
			  u64 time)
{
	if (cpu->values[lane] && cpu->shown)
		set_value(lanes_add(&timeline->cpu_pool, &cpu->lanes[lane], cpu->since[lane], time,
				    1),
			  cpu->values[lane]);
	cpu->values[lane] = 0;
}

void activity_follow(struct timeline *timeline, const struct activity *activity,
		     const struct rubato_item *event)
{
	struct timeline_cpu *cpu = &timeline->cpus[event->cpu];
	u64 time = event->stamp.time;

	/* With no switch since events were last missing, this task has run all the while. */
	if (unlikely(!cpu->known) && timeline->scheduled)
		begin_run(timeline, cpu, find_task(timeline, event, event->task->tid),
			  MIN(cpu->since[CPU_TASKS], time));
	switch (activity->kind) {
	case ACTIVITY_SWITCH:
		return follow_switch(timeline, activity->fields, event);
	case ACTIVITY_WAKE:
		return follow_wake(timeline, activity->fields, event);
	case ACTIVITY_IRQ:
		return begin_interrupt(cpu, CPU_IRQS, time,
				       irq_label(timeline, activity->fields, event));
	case ACTIVITY_VECTOR:
		return begin_interrupt(cpu, CPU_IRQS, time, activity->label);
	case ACTIVITY_SOFTIRQ:
		return begin_interrupt(cpu, CPU_SOFTIRQS, time,
				       softirq_label(timeline, activity->fields, event));
	case ACTIVITY_IRQ_END:
		return end_interrupt(timeline, cpu, CPU_IRQS, time);
	case ACTIVITY_SOFTIRQ_END:
		return end_interrupt(timeline, cpu, CPU_SOFTIRQS, time);
	case ACTIVITY_CALL:
		return follow_call(timeline, activity, event);
	case ACTIVITY_RETURN:
		return follow_return(timeline, activity, event);
	case ACTIVITY_NONE:
		break;
	}
}

void activity_break(struct timeline *timeline, u32 number, u64 start, u64 end)
{
	struct timeline_cpu *cpu = &timeline->cpus[number];

	end_run(timeline, number, start);
	cpu->known = false;
	cpu->since[CPU_TASKS] = end;
	cpu->values[CPU_IRQS] = cpu->values[CPU_SOFTIRQS] = 0;
}

void activity_finish(struct timeline *timeline)
{
	for (u32 cpu = 0; cpu < timeline->cpu_count; cpu++)
		end_run(timeline, cpu, timeline->end);
	for (size_t i = 0; i < timeline->task_count; i++)
		change_state(timeline, timeline->tasks[i], timeline->end, TASK_ASLEEP, 0);
}
