/* SPDX-License-Identifier: MIT */
/*
 * Critical paths. A task that slept until another woke it has waited for whatever that other task
 * did meanwhile. By that one rule, any stretch of a task's life splits into parts that add up to its
 * length, whether the wakeups came through pipes, sockets, futexes, workers or exits.
 */
#ifndef RUBATO_PATH_PATHS_H
#define RUBATO_PATH_PATHS_H

#include "consumer/analysis/path/split.h"

struct paths {
	struct model *model; /* NULL until it listens */
	struct rota rota;
	struct spots spots;
	bool names_sleeps; /* paths_sleep() is to give spots */

	/* The wait that is being told as `settled`, as the path has it: see take_up(). */
	const struct wait *wait;

	/* The rest is its own. */
	struct wait retold;
	struct place place;
	struct parts parts;
	struct pieces asked;
	struct pieces spliced;
	struct pieces group;
	struct pieces blurred;
	struct split split;
};

/*
 * Any number of users may call it, before they listen to the model themselves. They then find each
 * wait in its task's path as they hear of it.
 */
void paths_listen(struct paths *paths, struct model *model);
/* Once, after all others have subscribed to `forget`. */
void paths_listen_last(struct paths *paths);
/* Before the model is freed. It may be zeroed. */
void cleanup_paths(struct paths *paths);

/* Before a split up to now: takes in what the model has not yet told of the task. */
void paths_catch_up(struct paths *paths, struct actor *actor);
/* These two hold until the next call of either, or the next event. */
const struct split *paths_split(struct paths *paths, const struct actor *actor, u64 start, u64 end);
/* Within the window, and once the life or the window is over. */
const struct split *paths_split_life(struct paths *paths, const struct actor *actor,
				     struct when *life);

/* Of a wait for a CPU, as that is told. It may be NULL. */
const struct part *paths_last_part(const struct paths *paths, const struct actor *actor);

/* Of the task's recent sleeps that another task ended, the most in that stretch; or NULL. */
const struct example *paths_sleep(const struct paths *paths, const struct actor *actor, u64 start,
				  u64 end);

/* The child processes whose ends have woken a task. */
struct brood {
	u32 count;
	u64 total_ns; /* of their lives */
	u64 longest_ns;
};

const struct brood *paths_brood(const struct paths *paths, const struct actor *actor);

/* Whether the path goes on with the wait's waker. */
static inline bool wait_leads_on(const struct wait *wait)
{
	return wait->kind <= WAIT_BLOCKED && !wait->reason && wait->waker.task.serial;
}

/* What like waits have in common, such as their lock or disk. It is only compared. */
const void *wait_subject(const struct wait *wait);

/* The time that an outermost interrupt took from its CPU's task. Returns false if it took none. */
bool wait_from_handling(const struct handling *handling, struct wait *wait);

#endif
