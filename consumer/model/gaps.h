/* SPDX-License-Identifier: MIT */
/* The stretches of a trace in which some CPU's events are missing: lost, overwritten, withheld or paused. */
#ifndef RUBATO_MODEL_GAPS_H
#define RUBATO_MODEL_GAPS_H

#include "consumer/read/trace/trace.h"

struct gap {
	u64 start;
	u64 end;
};

/* In order, and apart from each other. */
struct gaps {
	struct gap *items;
	size_t count;
};

/* From zeroes. The caller frees the items, even after a failure. */
int gaps_find(const struct rubato_trace *trace, struct gaps *gaps);
bool gaps_cross(const struct gaps *gaps, u64 start, u64 end);

/* For other sets of stretches: add to zeroes in any order, then merge. */
int gaps_add(struct gaps *gaps, u64 start, u64 end);
int gaps_add_pauses(struct gaps *gaps, const struct rubato_trace *trace);
void gaps_merge(struct gaps *gaps);

#endif
