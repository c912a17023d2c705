/* SPDX-License-Identifier: MIT */
/* What the listeners that fill a timeline share. */
#ifndef RUBATO_GATHER_PARTS_H
#define RUBATO_GATHER_PARTS_H

#include "consumer/present/page/gather/timeline.h"

/* In each actor. */
struct follower {
	struct track *track; /* or NULL until it is needed */
	const char *comm; /* in `label` */
	u64 label;
	u64 told_until; /* its states */
	u64 successor; /* the label of the task that last took its CPU */
	u64 waker; /* the same, of what has ended its sleep */
};

/* In each CPU. */
struct cpu_follower {
	struct track *track;
	u64 label;
	u64 run_end; /* of the last run, if an event ended that */
};

/* A lane of levels since its last change. */
struct level {
	struct track *track;
	bool is_known;
	u64 since;
	u64 error;
	double value;
};

struct gathering {
	struct timeline *timeline;
	struct model *model;
	const struct report *report; /* or NULL */
	struct place place;
	size_t complete_tasks;
	u64 *event_labels; /* by record_type.index; 0 at first */
	u64 stopped_since[STOP_OFFLINE]; /* or 0 */
	struct map series; /* a level for each counter; and only its track, for frames and rings */
	struct profile profile;
};

#define MEMO_NAME 1 /* the second half of the key of a bare name's label */

/* tasks.c */

void tasks_listen(struct gathering *gathering);
/* NULL for the idle task. */
struct track *task_make_track(struct gathering *gathering, const struct actor *actor);
/* "name (tid)", with a link to its track; or 0 for nobody. */
u64 task_label(struct gathering *gathering, const struct who *who);

static inline struct follower *follower_of(const struct gathering *gathering,
					   const struct actor *actor)
{
	return actor_data(actor, gathering->place);
}

/* The same, and then the follower's label has its present name. */
static inline struct track *task_track(struct gathering *gathering, const struct actor *actor)
{
	struct follower *follower = follower_of(gathering, actor);

	if (unlikely(follower->comm != actor->who.comm))
		return task_make_track(gathering, actor);
	if (likely(follower->track))
		follower->track->is_hidden &= !actor->selected;
	return follower->track;
}

/* activity.c */

void activity_listen(struct gathering *gathering);

/* machine.c */

int machine_listen(struct gathering *gathering);
void machine_finish(struct gathering *gathering);
struct cpu_follower *cpu_make_track(struct gathering *gathering, const struct cpu *cpu);
/* Ends the level's slice at the stamp of `next`, which takes its place. */
void level_change(struct timeline *timeline, struct level *level, enum lane_kind kind,
		  struct level next);

static inline struct cpu_follower *cpu_follower_of(struct gathering *gathering,
						   const struct cpu *cpu)
{
	struct cpu_follower *follower = cpu_data(cpu, gathering->place);

	return likely(follower->track) ? follower : cpu_make_track(gathering, cpu);
}

/* programs.c */

void programs_listen(struct gathering *gathering);

/* series.c */

void series_listen(struct gathering *gathering);
void series_finish(struct gathering *gathering);

/* weights.c */

void weights_listen(struct gathering *gathering);
void weights_finish(struct gathering *gathering);

/* For a name that lasts as long as the model. */
static inline u64 name_label(struct timeline *timeline, const char *name)
{
	u64 *memo = labels_memo(&timeline->labels, KEY_OF(name), MEMO_NAME);

	if (unlikely(!*memo))
		*memo = timeline_label(timeline, "", name);
	return *memo;
}

#endif
