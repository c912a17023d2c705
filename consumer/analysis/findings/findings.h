/* SPDX-License-Identifier: MIT */
/*
 * Findings. Each cause listens to the model and offers the stalls that it sees. Each task's worst
 * of each kind becomes a candidate, and is traced back along its wakers to an origin. At the end the
 * candidates are ranked, and the first few are put into words.
 */
#ifndef RUBATO_FINDINGS_FINDINGS_H
#define RUBATO_FINDINGS_FINDINGS_H

#include "consumer/analysis/findings/stall.h"
#include "consumer/analysis/report/request.h"
#include "consumer/analysis/report/table.h"

/* Each is the file of that name in causes/, which defines cause_NAME. */
#define CAUSES(X)    \
	X(runnable)  \
	X(interrupt) \
	X(reclaim)   \
	X(frequency) \
	X(disk)      \
	X(sleep)

struct cause {
	void (*listen)(struct findings *findings);
	/* Optional: the kind of stall that one such wait is, or NULL if it is another cause's. */
	const struct stall_kind *(*kind_of)(const struct wait *wait);
};

#define DECLARE_CAUSE(name) extern const struct cause cause_##name;
CAUSES(DECLARE_CAUSE)

struct findings {
	struct model *model;
	struct report *report;
	const struct report_request *request;
	u64 notable_ns; /* a shorter wait is not remembered by itself */
	u64 trigger_ns; /* the length of the span that fired one, or 0 */
	struct place habits;
	struct place pasts;
	struct place histories;
	u32 examinations;

	struct stall **candidates;
	size_t candidate_count;
	size_t candidate_limit; /* there is room for twice as many */
	u64 floor; /* the score of the best candidate that had to give way, or 0 */
	struct stall *doubt; /* the longest sleep that syscalls could show to be a stall, or NULL */
	struct around *around; /* or NULL */
};

/* NULL if memory is short. */
struct findings *findings_start(struct model *model, struct report *report,
				const struct report_request *request);
/* After model_forget_all(). */
void findings_finish(struct findings *findings);
/* Before the model is. */
void findings_free(struct findings *findings);

/* By the causes' kind_of(). */
const struct stall_kind *stall_kind_of(const struct wait *wait);

/* ranking.c */
void findings_rank(struct findings *findings);
void findings_publish(struct findings *findings, struct stall *const *stalls, size_t count);

/* moment.c: the command that prints a finding's moment, and the messages from around it. */
void moment_describe(struct findings *findings, const struct stall *stall,
		     struct report_finding *finding);

/* speed.c: fills in the frequency of each stall that has none. */
void stalls_find_speeds(struct findings *findings, struct stall *const *stalls, size_t count);

/* around.c */
void around_start(struct findings *findings);
void around_free(struct around *around);
void around_offer(struct findings *findings, struct stall *stall);
void around_finish(struct findings *findings);

#endif
