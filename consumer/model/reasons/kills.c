// SPDX-License-Identifier: MIT
/* The OOM killer's victims. It runs in the task whose allocation has failed. */
#include "consumer/model/reasons/reasons.h"

#define KIB 1024

/* Older kernels tell only the pid. */
struct victim {
	s64 pid;
	s64 anon_rss;
	s64 file_rss;
	s64 shmem_rss;
};

static const struct event_field victim_fields[] = {
	NUMBER_FIELD(victim, pid),
	OPTIONAL_FIELD(victim, anon_rss),
	OPTIONAL_FIELD(victim, file_rss),
	OPTIONAL_FIELD(victim, shmem_rss),
	{ 0 },
};

enum shortage {
	SHORTAGE_UNKNOWN,
	SHORTAGE_OF_CGROUP,
	SHORTAGE_OF_MACHINE
};

/* A task reclaims, within its cgroup or everywhere, right before it gives up. */
static enum shortage find_shortage(struct reasons *reasons, const struct event *event)
{
	const struct actor *author = event->actor;
	struct signs signs;

	if (signs_read(reasons, event->item, &signs)) {
		if (shows(&signs, SIGN_MEMORY_MAX))
			return SHORTAGE_OF_CGROUP;
		return shows(&signs, SIGN_MACHINE_OOM) ? SHORTAGE_OF_MACHINE : SHORTAGE_UNKNOWN;
	}
	if (!author || !author->reclaim.start || author->reclaim.start < author->call.when.end ||
	    crosses_gap(reasons->model, author->reclaim.start, event->time))
		return SHORTAGE_UNKNOWN;
	return author->reclaim_kind == RECLAIM_CGROUP ? SHORTAGE_OF_CGROUP : SHORTAGE_OF_MACHINE;
}

static struct note note_of(struct reasons *reasons, enum shortage shortage, const char *cgroup)
{
	switch (shortage) {
	case SHORTAGE_OF_CGROUP:
		return (struct note){ cgroup,
				      reasons_text(reasons, "because %s had run out of memory",
						   limited_cgroup(reasons, cgroup)),
				      "Raise the cgroup's memory.max, or find what grows in it." };
	case SHORTAGE_OF_MACHINE:
		return (struct note){
			NULL, "because the machine had run out of memory",
			"Find what grows, and limit it with memory.max; or add memory or swap."
		};
	default:
		return (struct note){ .phrase = "for want of memory" };
	}
}

/* The event also marks tasks that are dying anyway, so that they get memory to do so. */
static bool is_killed_now(struct reasons *reasons, const struct event *event,
			  const struct actor *victim)
{
	if (process_clues(reasons, victim)->is_oom_victim)
		return false;
	if (reasons->has_signals && event->actor)
		return clues_of(reasons, event->actor)->killed == victim->who.tid;
	return !victim->exit_time;
}

/* One that has not run in the trace is named only here. */
static const char *name_in(struct model *model, const struct rubato_item *item)
{
	int index = schema_field_index(item->type->class, "comm");
	struct field_value comm = { 0 };

	if (index >= 0)
		comm = field_get(item, index);
	return comm.data ? model_text(model, comm.data, comm.length) : "?";
}

static void on_victim(void *self, const struct event *event, const void *fields)
{
	const struct victim *marked = fields;
	struct reasons *reasons = self;
	struct model *model = reasons->model;
	const struct actor *victim = actor_by_tid(model, event, marked->pid);
	struct kill kill = { event->time, event->cpu->number };
	CLEANUP(free) struct kept_stack *stack = NULL;

	if (!victim || !is_killed_now(reasons, event, victim))
		return;
	process_clues(reasons, victim)->is_oom_victim = true;
	kill.victim = victim->who;
	if (!victim->task.comm_length)
		kill.victim.comm = name_in(model, event->item);
	kill.selected = victim->selected;
	kill.cgroup = model_cgroup(reasons->model, victim);
	if (event->actor)
		kill.author = event->actor->who;
	model_fail(model, kept_stack_take(&stack, event->item, event->item->task));
	kill.stack = kept_stack_if_any(stack);
	kill.note = note_of(reasons, find_shortage(reasons, event), kill.cgroup);
	if (marked->anon_rss >= 0 && marked->file_rss >= 0 && marked->shmem_rss >= 0)
		kill.bytes = ((u64)marked->anon_rss + marked->file_rss + marked->shmem_rss) * KIB;
	model_tell(model, kill, &kill);
}

void kills_bind(struct reasons *reasons)
{
	model_on(reasons->model, "oom:mark_victim", victim_fields, on_victim, reasons);
}
