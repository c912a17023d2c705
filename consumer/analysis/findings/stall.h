/* SPDX-License-Identifier: MIT */
/* Waits that a task did not choose, with what lay behind them. docs/report.md gives the rules. */
#ifndef RUBATO_FINDINGS_STALL_H
#define RUBATO_FINDINGS_STALL_H

#include "consumer/analysis/findings/origin.h"

#define THRESHOLD_NS (10 * MS)
#define THRESHOLD_KEEN_NS MS /* for real-time and selected tasks */
#define DISCOUNT 4 /* of a stall that may matter to nobody */

struct speech;
struct stall;

/* A task's stalls of one kind compete with each other. */
struct stall_kind {
	/* For `cause` in JSON: the word, or else a function that gives it. */
	const char *word;
	const char *(*find_word)(const struct stall *stall);
	void (*tell)(const struct speech *speech);
	/* Optional: how much of its length counts. */
	double (*weight)(const struct stall *stall);
	bool on_one_cpu; /* that shows all of it */
	bool may_be_choice;
};

struct stall {
	/* What a cause fills in. */
	const struct stall_kind *kind;
	struct wait wait; /* of a burst: from the first's start to the last's end */
	u64 duration; /* of a burst: less than that */
	u64 rounds;
	u32 limit_khz; /* that held the CPU down, or 0 */
	u32 top_khz;
	bool limit_is_standing; /* it is older than the trace */

	/* Once it is offered. */
	struct who victim;
	u64 score;
	u64 threshold;
	struct origin origin;
	struct habit *habit; /* until the victim is forgotten */
	struct actor
		*child; /* held: its waker, if the victim may only have waited for that to end */
	u64 count; /* of the victim's stalls of this kind that reach the threshold */
	u64 total;

	/* Once it is ranked. */
	u32 others; /* tasks with the same cause at the same time */
	u32 khz; /* of its CPU meanwhile, or 0 */
	bool khz_is_mean;
	const char *occasion; /* what --around matched */
	u64 occasion_time;
};

/* Waits of one kind that follow each other closely, and so are one stall. */
struct burst {
	struct wait wait;
	u64 total;
	u64 last;
	u64 rounds; /* 0 if none is in progress */
	u64 lead; /* the cause's own, like the next three */
	u32 limit_khz;
	u32 top_khz;
	bool limit_is_standing;
};

u64 stall_threshold(const struct findings *findings, const struct actor *actor, int prio);
/* Whether a wait's end is one for the causes to judge. */
bool wait_is_judged(const struct findings *findings, const struct wait *wait);
/* Fills in all but `origin`, for one wait of that actor. */
void stall_init(const struct findings *findings, struct stall *stall, const struct stall_kind *kind,
		const struct actor *actor, const struct wait *wait);
/* Over one that is kept, or zeroed. It holds the files that its waits name. */
void stall_copy(struct stall *to, const struct stall *from);
void stall_offer(struct findings *findings, const struct stall_kind *kind, const struct wait *wait);

/* NULL on failure, and without `make` if the actor has had none. */
struct burst *burst_of(struct findings *findings, struct actor *actor,
		       const struct stall_kind *kind, bool make);
void burst_extend(struct burst *burst, const struct wait *wait);
/* Offers it as a stall of that actor, if it is in progress. The burst may be NULL. */
void burst_end(struct findings *findings, struct actor *actor, const struct stall_kind *kind,
	       struct burst *burst);
void bursts_end(struct findings *findings, struct actor *actor);

static inline bool burst_reaches(const struct burst *burst, u64 time, u64 gap)
{
	return time <= burst->wait.when.end + gap;
}

/*
 * Finds whatever takes more than half of the time, if anything does, with no table. `lead` is the
 * present leader's over all the others. Returns whether the owner of `ns` is the leader now.
 */
static inline bool takes_lead(u64 *lead, bool is_leader, u64 ns)
{
	if (is_leader) {
		*lead += ns;
		return true;
	}
	if (ns <= *lead) {
		*lead -= ns;
		return false;
	}
	*lead = ns - *lead;
	return true;
}

/* A copy that stall_free() frees, or NULL. */
struct stall *stall_keep(struct findings *findings, const struct stall *stall);
void stall_free(struct findings *findings, struct stall *stall);

void stalls_listen(struct findings *findings);
void stalls_release(struct findings *findings);
/* The worst first, and no more than candidate_limit. */
void candidates_sort(struct findings *findings);
/* Examines those that wait for that CPU from before then. */
void candidates_examine(struct findings *findings, u32 cpu, u64 time);

const char *stall_word(const struct stall *stall);
struct who stall_culprit(const struct stall *stall);

#endif
