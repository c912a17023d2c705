/* SPDX-License-Identifier: MIT */
/* Follows a growing trace with one model, and cuts what that tells into scenes. */
#ifndef RUBATO_WATCH_WATCH_H
#define RUBATO_WATCH_WATCH_H

#include "consumer/analysis/watch/scene.h"
#include "consumer/model/model.h"

/* Starts zeroed but for the first two, under CLEANUP(watch). */
struct watch {
	pid_t own_pid; /* its work is left out, and so is that of recorders */
	u64 start; /* of the scene that is being made */

	struct map texts;
	struct model *model;
	struct place place;
	struct map disks;
	u64 events; /* the model's counts as the scene began */
	u64 lost;
	bool has_stalls;
};

void cleanup_watch(struct watch *watch);

/* Reads a round, which gives every event. `is_new`: the trace is another object than before. */
int watch_read(struct watch *watch, const struct rubato_trace *trace, bool is_new,
	       struct rubato_reader *reader);
/* Ends a scene at the time that the last round has reached, and begins the next. */
int watch_cut(struct watch *watch, u64 time, struct scene **scene);

bool watch_is_own(const struct watch *watch, const struct actor *actor);

/* For watch.c and cut.c */

struct watched_task {
	u32 last_cpu; /* plus one */
	struct task_figures figures;
};

struct watched_cpu {
	u64 known_ns;
	u64 busy_ns;
	struct who holder; /* who had it last, since `held_since` */
	u64 held_since;
};

/* Counts the part of a wait that lies in the scene. */
void watch_add_wait(struct watch *watch, const struct wait *wait);

#endif
