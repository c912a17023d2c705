/* SPDX-License-Identifier: MIT */
/* A task as the model follows it, from its first event until some time after its end. */
#ifndef RUBATO_MODEL_ACTOR_H
#define RUBATO_MODEL_ACTOR_H

#include <sys/queue.h>

#include "consumer/model/intervals.h"
#include "consumer/read/trace/task.h"

#define PRIO_NORMAL 120
#define PRIO_FAIR 100 /* a lower number is real-time */
#define PRIO_DEADLINE (-1)

#define CALL_ARGUMENTS 4

struct model;

enum actor_state {
	ACTOR_UNKNOWN,
	ACTOR_RUNNING,
	ACTOR_WAITING
};

struct actor {
	struct who who; /* as last named, like the next four */
	struct task task;
	bool selected;
	bool of_kernel;
	bool of_rubato;
	bool is_command; /* the leader of what `rubato record` ran, from its exec at the latest */
	bool ended;
	bool is_unheld;
	s16 prio;
	u32 holds;
	enum actor_state state;
	u64 known_since; /* every wait of it since then has been told */
	u32 track_losses; /* how often that has moved */
	u64 creator; /* a serial, or 0 */
	u64 last_child; /* the same, if it has forked since it last slept */
	u64 exit_time; /* when it began to exit, or 0 */
	u64 end_time; /* if it has ended */
	LIST_ENTRY(actor) link;
	struct actor *next_unheld;

	struct wait wait; /* in progress */
	struct kept_event *wait_begin;
	u32 queue; /* the CPU that it is runnable on */
	bool queue_is_sure;
	bool woken_early; /* by `early_waker`, while it still ran */
	u64 queued_since;
	struct waker early_waker;
	struct unsettled *unsettled; /* or NULL */
	struct absentee *absentee; /* or NULL */
	struct open_handling *put_aside; /* a softirq that was preempted with it, or NULL */

	struct call call; /* in progress, if it has a syscall */
	struct kept_event *call_entry;
	u64 arguments[CALL_ARGUMENTS];
	u8 intent;
	struct who successor; /* of a leader: the last other thread that entered exec */
	struct process *process;

	struct when reclaim;
	u32 reclaim_depth;
	u8 reclaim_kind;

	u64 data[]; /* the listeners' own: see model_reserve() */
};

static inline bool actor_is_idle(const struct actor *actor)
{
	return !actor->who.tid;
}

static inline bool actor_is_runnable(const struct actor *actor)
{
	return actor->state == ACTOR_WAITING && actor->wait.kind == WAIT_RUNNABLE;
}

/* Whether it is that task, and nothing about it has changed. */
static inline bool actor_matches(const struct actor *actor, const struct task *task)
{
	return actor->task.tid == task->tid && actor->task.start_ns == task->start_ns &&
	       actor->task.cgroup == task->cgroup && actor->task.pid == task->pid &&
	       !memcmp(actor->task.comm, task->comm, RUBATO_COMM_SIZE);
}

/* The last to have had that tid, or NULL. */
struct actor *actor_latest(const struct model *model, s64 tid);
/* NULL if it has been forgotten, or is nobody. */
struct actor *actor_find(const struct model *model, const struct who *who);

/* Keeps the model from forgetting it, which it does only between events. Both accept NULL. */
static inline struct actor *actor_hold(struct actor *actor)
{
	if (actor)
		actor->holds++;
	return actor;
}

void actor_drop(struct model *model, struct actor *actor);

#endif
