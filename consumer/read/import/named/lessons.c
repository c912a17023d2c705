// SPDX-License-Identifier: MIT
#include "consumer/read/import/named/lessons.h"

#include <fnmatch.h>
#include <linux/sched.h>

#include "consumer/format/kernel/task_state.h"

enum clue {
	TID,
	COMM,
	DETAIL,
	OWN_TID, /* of the task that runs */
	OWN_COMM
};

static const struct {
	const char *events;
	enum named_role role;
	const char *clues[NAMED_CLUES];
} roles[] = {
	{ "sched:sched_switch",
	  NAMED_SWITCH,
	  { "next_pid", "next_comm", "prev_state", "prev_pid", "prev_comm" } },
	{ "sched:sched_process_fork",
	  NAMED_FORK,
	  { "child_pid", "child_comm", "child_tgid", "parent_pid", "parent_comm" } },
	{ "sched:sched_process_exec", NAMED_EXEC, { "pid", "filename" } },
	{ "sched:sched_process_exit", NAMED_EXIT, { "pid", "comm" } },
	{ "sched:sched_wak*", NAMED_MENTION, { "pid", "comm" } },
	{ "sched:sched_migrate_task", NAMED_MENTION, { "pid", "comm" } },
	{ "signal:signal_generate", NAMED_MENTION, { "pid", "comm" } },
	{ "oom:mark_victim", NAMED_MENTION, { "pid", "comm" } },
	{ "task:task_newtask", NAMED_NEW_TASK, { "pid", "comm", "clone_flags" } },
	{ "task:task_rename", NAMED_RENAME, { "pid", "newcomm" } },
	{ "power:cpu_frequency", NAMED_FREQUENCY, { "cpu_id", NULL, "state" } },
};

static s8 find_clue(const struct schema_class *class, const char *name, enum clue clue)
{
	int index = name ? schema_field_index(class, name) : -ENOENT;
	bool wants_text = clue == COMM || clue == OWN_COMM;
	enum schema_type type;

	if (index < 0)
		return -1;
	type = class->fields[index].type;
	if (wants_text ? type != SCHEMA_STRING && type != SCHEMA_COMM : type != SCHEMA_INTEGER)
		return -1;
	return (s8)index;
}

void lessons_find(const struct schema_class *class, struct named_class *named)
{
	named->role = NAMED_PLAIN;
	for (size_t i = 0; i < ARRAY_SIZE(roles); i++) {
		if (fnmatch(roles[i].events, class->name, 0))
			continue;
		for (enum clue clue = 0; clue < NAMED_CLUES; clue++)
			named->clues[clue] = find_clue(class, roles[i].clues[clue], clue);
		/* The newest kernels do not say which task is renamed: it is the one that runs. */
		if (named->clues[TID] >= 0 || roles[i].role == NAMED_RENAME)
			named->role = roles[i].role;
	}
}

static s64 number_of(const struct named_class *named, const struct named_event *event,
		     enum clue clue, s64 otherwise)
{
	return named->clues[clue] < 0 ? otherwise : (s64)event->values[named->clues[clue]].number;
}

/* NULL for the idle task. */
static struct roster_entry *name_task(struct roster *roster, const struct named_class *named,
				      const struct named_event *event, s32 tid, enum clue comm)
{
	struct roster_entry *entry = tid > 0 ? roster_get(roster, tid, event->time) : NULL;
	const struct named_value *name;

	if (!entry || named->clues[comm] < 0)
		return entry;
	name = &event->values[named->clues[comm]];
	/* Linux 6.1 can print an event's first string as empty, with the option nohash-ptr. */
	if (!name->size)
		return entry;
	if (named->role == NAMED_EXEC)
		roster_exec(roster, entry, event->time, name->data, name->size);
	else
		roster_name(roster, entry, event->time, name->data, name->size);
	return entry;
}

static s32 pid_of_child(struct roster *roster, const struct named_class *named,
			const struct named_event *event, s32 tid)
{
	const struct roster_entry *parent = roster_find(roster, event->tid);
	s64 detail = number_of(named, event, DETAIL, -1);

	if (named->role == NAMED_FORK || detail == -1)
		return (s32)detail;
	if (!(detail & CLONE_THREAD))
		return tid;
	return parent ? roster_at(parent, event->time)->record.pid : -1;
}

s32 lessons_take(struct import *import, const struct named_class *named,
		 const struct named_event *event)
{
	s32 tid = (s32)number_of(named, event, TID, event->tid);
	s32 own_tid = (s32)number_of(named, event, OWN_TID, 0);
	s64 detail = number_of(named, event, DETAIL, 0);
	struct roster *roster = import->roster;
	struct roster_entry *own, *other;

	if (named->role == NAMED_FREQUENCY) {
		import_frequency(import, event->time, tid, detail);
		return -1;
	}
	if ((named->role == NAMED_FORK || named->role == NAMED_NEW_TASK) && tid > 0)
		roster_birth(roster, tid, event->time, pid_of_child(roster, named, event, tid));
	own = name_task(roster, named, event, own_tid, OWN_COMM);
	if (own && named->role == NAMED_SWITCH && detail & TASK_STATE_GONE)
		roster_end(roster, own);
	other = name_task(roster, named, event, tid, COMM);
	if (other && named->role == NAMED_EXIT)
		roster_end(roster, other);
	return tid;
}
