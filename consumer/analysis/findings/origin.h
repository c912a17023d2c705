/* SPDX-License-Identifier: MIT */
/* What lay behind a stall: the largest part of its critical path, and the way there. */
#ifndef RUBATO_FINDINGS_ORIGIN_H
#define RUBATO_FINDINGS_ORIGIN_H

#include "consumer/analysis/path/paths.h"

#define CHAIN_MAX 8

struct origin {
	struct share share;
	struct who chain
		[CHAIN_MAX]; /* of wakers, up to the share's task; none if that is the victim */
	u32 depth;
	const struct heat_cap *heat; /* if the cause is thermal */
	bool has_example;
	struct example example; /* the longest wait of that share */
};

/* The wait of the share that is most in that stretch, or NULL. The split must still hold. */
const struct example *share_example(const struct share *share, const struct when *when);
/* Over one that is zeroed. The example may be NULL. */
void origin_start(struct origin *origin, const struct share *share, const struct example *example);
/* Nobody if that would be the victim. */
struct who origin_culprit(const struct origin *origin, const struct who *victim);
/* Fills in the chain, for a stretch that the victim spent in that wait, which may be NULL. */
void origin_find_chain(struct paths *paths, struct origin *origin, const struct who *victim,
		       const struct wait *wait);
/* Finds what had the CPU, if that matters and is not known yet. */
void origin_examine(struct paths *paths, struct origin *origin);

static inline bool origin_is_unexamined(const struct origin *origin)
{
	return origin->has_example && origin->example.wait.kind == WAIT_RUNNABLE &&
	       !origin->example.hindrance.examined;
}

/* Or NULL, if no task kept the origin's off its CPU. */
static inline const struct hindrance *example_blocker(const struct example *example)
{
	return example && example->hindrance.kind == HINDRANCE_TASK ? &example->hindrance : NULL;
}

#endif
