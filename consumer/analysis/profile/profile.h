/* SPDX-License-Identifier: MIT */
/*
 * Listens to the model and weighs stacks: by samples, by time off the CPU, and by the wall clock.
 * The views, folded stacks and the page all show one of these.
 *
 * By the wall clock, a thread's paths add up to its life within the window. Its time on a CPU, which
 * switches measure, is shared out evenly among its samples. Unless tasks are selected, the waits of
 * Rubato's own threads and the idle sleeps of the kernel's are left out.
 */
#ifndef RUBATO_PROFILE_PROFILE_H
#define RUBATO_PROFILE_PROFILE_H

#include "consumer/analysis/profile/stacks.h"
#include "consumer/model/model.h"

#define PROFILE_SAMPLE "rubato:sample"
#define PROFILE_BY_TIME (1U << WEIGHT_OFFCPU | 1U << WEIGHT_WALL)

/* Starts as PROFILE_INIT. Set the first five, and then call profile_listen(). */
struct profile {
	unsigned int weights; /* a bit for each of the first three that is wanted */
	bool chooses_waits; /* -e and --where apply to them, as they always do to samples */
	/* Optional: each wait that has a stack, with the path of its first part. */
	void (*on_wait)(void *context, const struct absence *absence, const struct path *path);
	/* Optional: each sample and each part of a wait; and as WEIGHT_WALL, each run. */
	void (*on_weight)(void *context, const struct path *path, enum weight weight, u64 start,
			  u64 end);
	void *context;

	struct stacks stacks;
	u64 waits; /* that have a stack */

	struct model *model;
	struct place place;
};

#define PROFILE_INIT ((struct profile){ .stacks = STACKS_INIT })

/* If memory runs short, that fails the model. */
void profile_listen(struct profile *profile, struct model *model);
/* After the model has run, and in place of model_forget_all(): completes the wall clock. */
void profile_finish(struct profile *profile);
/*
 * After that. Every task's switches are recorded, but often only a few tasks' stacks, and the others'
 * idle hours would bury those. So this leaves them out, unless the user has selected tasks.
 */
void profile_trim(struct profile *profile, enum weight weight);
/* Before the model is freed. */
void cleanup_profile(struct profile *profile);

bool trace_has_samples(const struct rubato_trace *trace);
/* Whether a profile by time could show any function. It costs no reading. */
bool profile_may_name_time(const struct model *model);

/* Without the program's frames if the waker was an interrupt. NULL if it has no stack. */
const struct path *waker_path(struct stacks *stacks, const struct absence *absence);

/* By its task and CPU; and with `by_events` by -e and --where, as they take its ends or its span. */
bool absence_is_selected(const struct model *model, const struct absence *absence, bool by_events);
/* How it began: "asleep", "blocked" or "runnable"; or NULL if that is not known. */
const char *absence_state(const struct absence *absence);

/* NULL if there was none. */
static inline const char *waker_name(const struct waker *waker)
{
	return waker->interrupt ? waker->interrupt->name : waker->task.comm;
}

#endif
