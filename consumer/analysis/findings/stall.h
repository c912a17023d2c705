/* SPDX-License-Identifier: MIT */
/* Waits that a task did not choose, with what lay behind them. */
#ifndef RUBATO_FINDINGS_STALL_H
#define RUBATO_FINDINGS_STALL_H

#include "consumer/model/actor.h"
#include "consumer/read/item/item.h"

#define CHAIN_MAX 8
#define THRESHOLD_NS 10000000ULL
#define THRESHOLD_KEEN_NS 1000000ULL /* for real-time and selected tasks */

/* A task under the name that it had at the time. */
struct named {
	const struct actor *actor;
	const char *comm;
};

static inline struct named named(const struct actor *actor)
{
	return (struct named){ actor, actor ? actor->comm : NULL };
}

/* What a CPU did instead of running a task that was ready. */
enum hindrance {
	HINDRANCE_UNKNOWN,
	HINDRANCE_TASK,
	HINDRANCE_INTERRUPT,
	HINDRANCE_IDLE,
	HINDRANCE_QUOTA,
	HINDRANCE_REAL_TIME_LIMIT
};

/* The end of a chain of wakers, or with none the victim's own wait. */
struct cause {
	struct named chain[CHAIN_MAX];
	u32 depth;
	enum wait_kind kind;
	u64 ns; /* of the stall, that it accounts for */
	struct wait wait; /* the longest of that kind */
	bool has_wait;

	enum hindrance hindrance;
	struct named blocker;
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

struct stall {
	enum stall_kind kind;
	struct named victim;
	struct wait wait;
	u64 duration; /* in a burst, less than the wait's extent */
	u64 score;
	u64 rounds;
	u32 top_khz;
	struct cause cause;

	/* Once it is ranked. */
	u64 count; /* of the victim's stalls of this kind that reach the threshold */
	u64 total;
	u32 others; /* tasks with the same cause at the same time */
	const char *occasion; /* what --around matched */
	u64 occasion_time;
};

struct stalls {
	struct stall *worst[STALL_KINDS];
	u64 count[STALL_KINDS];
	u64 total[STALL_KINDS];
	struct burst reclaim;
	struct burst slowed;
	struct burst requests; /* of one syscall */
};

struct analysis;
struct around;
struct cpu;
struct event;

/* stall.c */
void stalls_free(struct stalls *stalls);
/* Each takes a wait that has just ended. */
void stall_judge(struct analysis *analysis, struct actor *actor, const struct wait *wait);
void stall_judge_interrupt(struct analysis *analysis, struct cpu *cpu, const struct wait *wait);
void stall_judge_reclaim(struct analysis *analysis, struct actor *actor, const struct wait *wait);
/* The CPU's task has run at its frequency limit. */
void stall_judge_slowed(struct analysis *analysis, struct cpu *cpu, u64 start, u64 end);
/* An interrupt on an idle CPU wakes the task. */
void stall_judge_late(struct analysis *analysis, struct cpu *cpu, struct actor *actor);
void stall_end_interrupts(struct analysis *analysis, struct cpu *cpu);
void stall_end_call(struct analysis *analysis, struct actor *actor);
void stall_end_bursts(struct analysis *analysis, struct actor *actor);
u64 stall_threshold(const struct analysis *analysis, const struct actor *actor, int prio);
void on_trigger(struct analysis *analysis, const struct event *event);

/* cause.c: the second step is the costly one. */
void cause_follow_wakers(struct stall *stall);
void cause_examine_cpu(struct analysis *analysis, struct stall *stall);

/* sentence.c */
const char *stall_sentences(struct analysis *analysis, const struct stall *stall);
const char *stall_cause_word(const struct stall *stall);
struct named stall_culprit(const struct stall *stall);

/* findings.c */
void findings_rank(struct analysis *analysis);
void findings_publish(struct analysis *analysis, struct stall *const *stalls, size_t count);

/* moment.c: the command that prints a finding's moment, and the messages from around it. */
void moment_describe(struct analysis *analysis, const struct stall *stall,
		     struct report_finding *finding);

/* around.c */
int around_new(struct analysis *analysis);
void around_free(struct around *around);
void around_offer(struct analysis *analysis, struct stall *stall);
void around_test(struct analysis *analysis, const struct event *event);
void around_finish(struct analysis *analysis);

#endif
