/* SPDX-License-Identifier: MIT */
/* What each moment of a task's life went to. */
#ifndef RUBATO_PATH_COURSE_H
#define RUBATO_PATH_COURSE_H

#include "consumer/analysis/path/paths.h"

/* It lasts from the end of the step before, or from the course's start. */
struct step {
	u64 end;
	struct part *part;
};

/* In each actor. After its end the task runs, or is in a wait that has not been told yet. */
struct course {
	struct step *steps;
	u32 count;
	u32 capacity;
	u64 start; /* the task was not seen before */
	u64 end;
	struct part *running; /* these are the last of their kinds, or NULL */
	struct part *runnable; /* briefly */
	struct part *waits[2]; /* for anything else, and for a CPU */

	/* Short interrupts, until they come to enough for a step. */
	u64 stolen_ns;
	u64 stolen_lead;
	const struct interrupt *thief;

	struct examples sleeps; /* that another task ended */
	struct lineage *lineage; /* or NULL */
};

static inline struct course *course_of(const struct paths *paths, const struct actor *actor)
{
	return actor_data(actor, paths->place);
}

static inline struct part *part_of(struct paths *paths, const struct actor *actor,
				   struct part_key key)
{
	return part_get(&paths->parts, &actor->who, actor->of_kernel, key);
}

/* The same, for one that is likely to be the last one again. `cached` holds it. */
static inline struct part *cached_part(struct paths *paths, const struct actor *actor,
				       struct part **cached, struct part_key key)
{
	struct part *last = *cached;

	if (likely(last && last->task.comm == actor->who.comm && last->cause == key.cause &&
		   last->spot == key.spot && last->subject == key.subject &&
		   last->call == key.call))
		return last;
	*cached = part_of(paths, actor, key);
	if (last)
		part_drop(&paths->parts, last);
	return *cached;
}

/* Likewise for one with no details. */
static inline struct part *plain_part(struct paths *paths, const struct actor *actor,
				      struct part **cached, enum cause cause)
{
	if (likely(*cached && (*cached)->task.comm == actor->who.comm))
		return *cached;
	if (*cached)
		part_drop(&paths->parts, *cached);
	*cached = part_new(&paths->parts, actor, cause);
	return *cached;
}

/* From its end up to then, if that is later. */
void course_add(struct paths *paths, struct course *course, struct part *part, u64 end);
/* The task has run up to then, as far as it was seen. */
void course_run(struct paths *paths, const struct actor *actor, u64 end);
/* Takes back its own running from then on, for something that is told only once it is over. */
void course_rewind(struct paths *paths, const struct actor *actor, u64 time, bool with_waits);
/* Whether reading from then on would take at most so many steps. */
bool course_is_within(const struct course *course, u64 start, u32 steps);
/* Adds what that stretch went to, in order and with no links. */
void course_read(struct paths *paths, const struct actor *actor, u64 start, u64 end,
		 struct pieces *pieces);
void course_release(struct paths *paths, struct course *course);

/* lineage.c */
void lineage_begin(struct paths *paths, struct actor *child, const struct actor *parent, u64 time);
/* The end of that child has ended a sleep of its parent's. */
void lineage_join(struct paths *paths, const struct actor *parent, const struct actor *child,
		  u64 time);
void lineage_free(struct paths *paths, struct lineage *lineage);

#endif
