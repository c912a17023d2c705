/* SPDX-License-Identifier: MIT */
/* What lay behind a stall: back along its wakers, and then what had the CPU. */
#ifndef RUBATO_FINDINGS_ORIGIN_H
#define RUBATO_FINDINGS_ORIGIN_H

#include "consumer/model/model.h"

#define CHAIN_MAX 8

struct findings;

/* What a task can have been doing: an enum wait_kind, or one of these. */
enum {
	DOING_WORK = WAIT_KINDS,
	DOING_UNKNOWN
};

/* What a CPU did instead of running a task that was ready. */
enum hindrance {
	HINDRANCE_UNKNOWN,
	HINDRANCE_TASK,
	HINDRANCE_INTERRUPT,
	HINDRANCE_IDLE,
	HINDRANCE_QUOTA,
	HINDRANCE_REAL_TIME_LIMIT,
	HINDRANCE_FAIR_SERVER,
	HINDRANCE_DEADLINE
};

/* The end of a chain of wakers, or with none the victim's own wait. */
struct origin {
	struct who chain[CHAIN_MAX];
	u32 depth;
	u8 doing; /* for most of that time */
	u64 ns; /* of the stall, that this accounts for */
	struct wait wait; /* the longest of that kind */
	bool has_wait;
	u64 cgroup_id; /* of the task that waited */

	/* If it waited for a CPU. */
	bool examined;
	enum hindrance hindrance;
	struct who blocker;
	s16 blocker_prio;
	const struct interrupt *interrupt;
	u64 hindered_ns; /* by that task or interrupt, or idle */
	u64 examined_ns;
	bool partly_examined;
	u32 blockers;
	const char *cgroup;
	const struct quota *quota;
	bool may_be_quota;
};

/* past.c: each task's long and recent waits. */
void past_listen(struct findings *findings);
void past_release(struct findings *findings);
/* Fills in what the task, which may be NULL, spent most of that stretch on. */
void past_main_activity(const struct findings *findings, const struct actor *actor, u64 start,
			u64 end, struct origin *origin);
/* Fills in a zeroed origin, for a wait of that actor that accounts for `ns`. */
void origin_follow_wakers(const struct findings *findings, struct origin *origin,
			  const struct actor *actor, const struct wait *wait, u64 ns);
/* The time that an outermost interrupt took from its CPU's task. Returns false if it took none. */
bool wait_from_handling(const struct handling *handling, struct wait *wait);

/* history.c: who has lately had each CPU. */

/* A task, for as long as a slice or the model knows it. */
struct runner {
	struct who who;
	u64 cgroup_id;
	bool of_kernel;
	u32 users;

	/* For one examination. */
	u32 round;
	u64 ns;
	u64 longest_ns;
	const struct slice *longest;
};

/* A stretch in which one task had the CPU, less `stolen`. */
struct slice {
	u64 start;
	u64 end;
	u64 stolen;
	const struct interrupt *interrupt; /* the last that stole from it */
	struct runner *runner; /* NULL for the idle task */
	const char *comm;
	s16 prio;
};

void history_listen(struct findings *findings);
void histories_release(struct findings *findings);
/* The slices that end after that time, in order. */
const struct slice *history_since(const struct findings *findings, const struct cpu *cpu, u64 time,
				  const struct slice **end);

/* hindrance.c: once only. It takes time for each slice, and so is put off while it can be. */
void origin_examine(struct findings *findings, struct origin *origin);

#endif
