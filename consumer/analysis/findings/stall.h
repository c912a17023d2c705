/* SPDX-License-Identifier: MIT */
/* Time that a task lost, with what lay behind it. docs/report.md gives the rules. */
#ifndef RUBATO_FINDINGS_STALL_H
#define RUBATO_FINDINGS_STALL_H

#include "consumer/analysis/findings/origin.h"

#define THRESHOLD_NS (10 * MS)
#define THRESHOLD_KEEN_NS MS /* for real-time and selected tasks */
#define DISCOUNT 4 /* of a stall that may matter to nobody */

struct findings;
struct speech;
struct stall;

/* A stall as it is offered, with what is quick to find of it. */
struct offer {
	const struct stall_kind *kind;
	struct actor *actor;
	const struct wait *wait; /* of a burst: from the first's start to the last's end */
	const struct settled *settled; /* these two may be NULL */
	const struct burst *burst;

	const struct split *path; /* of the wait, unless it is set; a burst has none */
	u32 blamed; /* the share of that which counts: the largest, unless it is set */
	u64 period_ns; /* of a frame */
	struct share share; /* that one */
	const struct example *example; /* of that, or NULL */

	/* The kind may change these. */
	u64 lost_ns;
	u64 score;
	u64 threshold; /* for the score */
	bool is_mere; /* it only tells where the time went, for want of a real stall */
};

struct stall_kind {
	void (*tell)(const struct speech *speech);
	/* Optional: weighs it. Returns false if it is normal. */
	bool (*judge)(struct findings *findings, struct offer *offer);
	const char *word; /* for `cause` in JSON, if not that of the path's largest part */
	const char *advice; /* likewise */
	u8 cause; /* of a burst */
	bool on_one_cpu; /* that shows all of it */
	bool may_be_choice;
	bool stands_alone; /* it is no part of the story of those who wait for its victim */
	bool sums_up_waits; /* the like stalls within it are no findings of their own */
	bool is_stretch; /* its `wait` is no one wait, but only a time */
};

/* A task's stalls of one kind, cause and culprit, added up. */
struct account {
	u64 count;
	u64 total_ns;
	u64 longest_ns;
	u64 score;
	struct when when; /* from the first's start to the last's end */
	bool qualifies; /* for a finding */
	bool is_plain; /* no user would doubt that it is a stall */
	struct winner winner; /* among the functions of one culprit, or else of the victim */
	u64 polled; /* that culprit's serial, or 0 */
};

struct stall {
	const struct stall_kind *kind;
	struct who victim;
	struct wait wait;
	const struct spot *spot; /* of the victim, or NULL, like the next */
	const struct spot *waker_spot;
	u64 duration; /* of a burst: less than its wait's length */
	u64 rounds;
	u64 period_ns; /* what a frame should have taken */
	u32 limit_khz; /* that held the CPU down, or 0 */
	u32 top_khz;
	bool is_mere;
	bool lacks_calls; /* the trace has no syscalls to tell why the victim slept */
	struct origin origin;
	struct split path; /* a copy owns it */
	u32 blamed; /* its share that is the origin's */
	struct account account; /* up to date once the victim is forgotten */
	struct habit *habit; /* until then */
	/* Held: its waker, if the victim may only have waited for that to end. */
	struct actor *child;

	/* Once it is ranked. */
	u32 others; /* tasks with the same cause at the same time */
	u32 namesakes; /* tasks of the victim's name whose stalls are in the account */
	u32 khz; /* of its CPU meanwhile, or 0 */
	bool khz_is_mean;
	const char *occasion; /* what --around matched */
	u64 occasion_time;
};

/* stall.c */

u64 stall_threshold(const struct findings *findings, const struct actor *actor, int prio);
bool can_be_victim(const struct model *model, const struct actor *actor, const struct wait *wait);
/* The caller has set the first five fields, and may have set `path`. */
void offer_trace(struct findings *findings, struct offer *offer);
/* After that. The stall borrows the offer's path. */
void stall_make(struct findings *findings, struct stall *stall, const struct offer *offer);
/* Traces it, has its kind judge it, and keeps it if it may become a finding. */
void stall_offer(struct findings *findings, struct offer *offer);

/* Over one that is kept, or zeroed. It holds the files that its waits name. */
void stall_copy(struct findings *findings, struct stall *to, const struct stall *from);
void stall_release(struct stall *stall);
/* A copy that stall_free() frees, or NULL. */
struct stall *stall_keep(struct findings *findings, const struct stall *stall);
void stall_free(struct findings *findings, struct stall *stall);

const char *stall_word(const struct stall *stall);
const char *stall_advice(const struct stall *stall);
struct who stall_culprit(const struct stall *stall);
/* What the culprit ran, or with none what the victim did. Its spot is NULL if the trace does not show it. */
struct winner stall_blame(const struct stall *stall);

/* habit.c */

void habits_listen(struct findings *findings);
/* Before the candidates are used: the actor is to have no more stalls. */
void habits_close(struct findings *findings, struct actor *actor);
void habits_release(struct findings *findings);
void habit_add(struct findings *findings, const struct offer *offer);
/* Its stall is no candidate any more. */
void habit_lose_stall(struct habit *habit);
/* One that stands alone. */
void candidate_add(struct findings *findings, const struct stall *stall);
/* The worst first, and no more than candidate_limit. */
void candidates_sort(struct findings *findings);

/* burst.c */

/* Waits of one kind that follow each other closely, and so are one stall. */
struct burst {
	struct burst *next;
	const struct stall_kind *kind;
	struct wait wait;
	const struct spot *spot; /* or NULL */
	u64 total;
	u64 last;
	u64 rounds; /* 0 if none is in progress */
	u64 lead; /* the cause's own, like the next four */
	u32 limit_khz;
	u32 top_khz;
	bool limit_is_standing;
	const struct heat_cap *heat;
};

/* NULL on failure, and without `make` if the actor has had none. */
struct burst *burst_of(struct findings *findings, struct actor *actor,
		       const struct stall_kind *kind, bool make);
void burst_extend(struct burst *burst, const struct wait *wait);
/* Offers it as a stall of that actor, if it is in progress. The burst may be NULL. */
void burst_end(struct findings *findings, struct actor *actor, struct burst *burst);
void bursts_end(struct findings *findings, struct actor *actor);
void bursts_free(struct findings *findings, struct actor *actor);

static inline bool burst_reaches(const struct burst *burst, u64 time, u64 gap)
{
	return time <= burst->wait.when.end + gap;
}

#endif
