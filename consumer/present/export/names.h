/* SPDX-License-Identifier: MIT */
/* What the viewers need to be told about events and tasks. */
#ifndef RUBATO_EXPORT_NAMES_H
#define RUBATO_EXPORT_NAMES_H

#include "consumer/model/model.h"

/* What follows `prefix` in the class's name, or NULL. */
static inline const char *name_after(const struct schema_class *class, const char *prefix)
{
	return strncmp(class->name, prefix, strlen(prefix)) ? NULL : class->name + strlen(prefix);
}

enum vector_end {
	VECTOR_NONE,
	VECTOR_ENTRY,
	VECTOR_EXIT
};

/* x86 has a pair of events for each of the CPU's own interrupts, such as "local_timer". */
struct vector {
	enum vector_end end;
	const char *name;
	int name_length;
	int field; /* with its number */
};

struct vector vector_of(const struct schema_class *class);

/* The index of the field, if it is there and is an integer; else -ENOENT. */
int integer_field(const struct schema_class *class, const char *name);

/*
 * A viewer shows a CPU as empty until a switch, so a run that began before the export needs one.
 * That is safe only if the switch that ends the run is exported too.
 */
bool takes_all_switches(const struct model *model);

static inline bool needs_switch(const struct run *run, u64 since)
{
	return run->when.start < since && since <= run->when.end && run->cpu->selected &&
	       !actor_is_idle(run->actor);
}

/* The tasks that have been introduced, by tid. */
#define ROLL_INIT ((struct map){ .value_size = sizeof(struct task) })

/* Returns whether it is news, or -ENOMEM. */
int roll_add(struct map *roll, const struct task *task);

/*
 * Calls `introduce` for each task of the event, its own or one that a field names, that is new to
 * the roll or has been renamed. The idle task is left out.
 */
int roll_call(struct map *roll, const struct rubato_item *event,
	      void (*introduce)(void *context, const struct rubato_item *event,
				const struct task *task),
	      void *context);

#endif
