/* SPDX-License-Identifier: MIT */
/*
 * Findings. Each lookout listens to the model and offers the stalls that it sees. The critical path
 * gives each its cause and culprit. A task's like stalls add up, and the worst of each sum becomes a
 * candidate. At the end the candidates are ranked, and the first few are put into words.
 */
#ifndef RUBATO_FINDINGS_FINDINGS_H
#define RUBATO_FINDINGS_FINDINGS_H

#include "consumer/analysis/findings/stall.h"
#include "consumer/analysis/report/request.h"
#include "consumer/analysis/report/table.h"

/* Each is the file of that name in lookouts/, which defines lookout_NAME. */
#define LOOKOUTS(X)  \
	X(runnable)  \
	X(held)      \
	X(interrupt) \
	X(reclaim)   \
	X(frequency) \
	X(disk)      \
	X(sleep)     \
	X(awake)     \
	X(own)       \
	X(step)      \
	X(frame)     \
	X(kill)

/* All are optional. */
struct lookout {
	void (*listen)(struct findings *findings);
	/* The kind of stall that one such wait is, or NULL if it is another lookout's. */
	const struct stall_kind *(*kind_of)(const struct wait *wait);
	/* Takes each wait of a possible victim that is of its kinds, in place of stall_offer(). */
	void (*take)(struct findings *findings, struct offer *offer);
	/* The task has ended, or the window has. */
	void (*close)(struct findings *findings, struct actor *actor);
	/* For one with a state of its own: before the ranking, and at the very end. */
	void (*finish)(struct findings *findings);
	void (*release)(struct findings *findings);
};

#define DECLARE_LOOKOUT(name) extern const struct lookout lookout_##name;
LOOKOUTS(DECLARE_LOOKOUT)

/* In each actor. */
struct victim {
	struct habit *habits;
	struct burst *bursts;
	const struct spot *reclaiming_for; /* by a sample of the round in progress, or NULL */
	u64 awake_since;
	u64 sleeps; /* before the one that is being judged, like the next */
	u64 slept_ns;
};

struct findings {
	struct model *model;
	struct paths *paths;
	struct report *report;
	const struct report_request *request;
	u64 notable_ns; /* a shorter wait is nothing by itself */
	struct logged_span {
		struct when when;
		u64 serial;
	} logged[64]; /* the library's latest long ones, in a circle */
	u64 logged_count;
	struct when fired; /* the shortest span that fired a trigger; all zero if none did */
	u64 fired_on; /* the serial of the task that then had the CPU, or 0 */
	struct place victims;

	struct stall **candidates;
	size_t candidate_count;
	size_t candidate_limit; /* there is room for twice as many */
	u64 floor; /* the rank of the best candidate that had to give way, or 0 */
	bool has_dropped_findings;
	struct stall *doubt; /* the longest sleep that syscalls could show to be a stall, or NULL */
	struct around *around; /* or NULL */
	struct awake *awake; /* of lookouts/awake.c, or NULL */
};

static inline struct victim *victim_of(const struct findings *findings, const struct actor *actor)
{
	return actor_data(actor, findings->victims);
}

/* NULL if memory is short. */
struct findings *findings_start(struct model *model, struct paths *paths, struct report *report,
				const struct report_request *request);
/* After model_forget_all(). */
void findings_finish(struct findings *findings);
/* Before the model is. */
void findings_free(struct findings *findings);

/* By the lookouts' kind_of(). */
const struct stall_kind *stall_kind_of(const struct wait *wait);

/* lookouts/runnable.c: whether that share is no more than the usual wait for one's turn. */
bool offer_is_queueing(const struct offer *offer);
/* lookouts/sleep.c: weighs a wait for an answer, where nothing seems to have held the other up. */
bool judge_answer(struct findings *findings, struct offer *offer);
/* lookouts/own.c: the task has been awake up to this sleep. */
void own_take_sleep(struct findings *findings, const struct settled *settled);

/* ranking.c */
void findings_rank(struct findings *findings);

/* publish.c */
void findings_publish(struct findings *findings, struct stall *const *stalls, size_t count);

/* moment.c: the command that prints a finding's moment, and the messages from around it. */
void moment_describe(struct findings *findings, const struct stall *stall,
		     struct report_finding *finding);

/* speed.c: fills in the frequency of each stall that has none. */
void stalls_find_speeds(struct findings *findings, struct stall *const *stalls, size_t count);

/* around.c */
void around_start(struct findings *findings);
void around_free(struct around *around);
void around_offer(struct findings *findings, const struct offer *offer);
void around_remember(struct findings *findings, struct stall *stall);
void around_finish(struct findings *findings);

#endif
