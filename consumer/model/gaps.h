/* SPDX-License-Identifier: MIT */
/*
 * The stretches of a trace in which some CPU's events are missing: lost, overwritten, withheld,
 * paused or suspended.
 */
#ifndef RUBATO_MODEL_GAPS_H
#define RUBATO_MODEL_GAPS_H

#include "consumer/base/map.h"
#include "consumer/model/intervals.h"
#include "consumer/read/item/item.h"

struct gap {
	u64 start;
	u64 end;
};

/* In order, and apart from each other. */
struct gaps {
	struct gap *items;
	size_t count;
};

/* In order. It starts zeroed. */
struct stops {
	struct stop *items;
	size_t count;

	/* What has begun and not ended. */
	u64 paused_since;
	u64 suspended_since;
	u64 slept_before;
	struct map offline; /* since when, by CPU */
};

void stops_release(struct stops *stops);

/* Both start empty, and need releasing even after a failure. */
int gaps_find(const struct rubato_trace *trace, struct gaps *gaps, struct stops *stops);
bool gaps_cross(const struct gaps *gaps, u64 start, u64 end);
/* From the first gap within a stretch to the last; or, if there is none, only the stretch's start. */
struct gap gaps_around(const struct gaps *gaps, u64 start, u64 end);

/* For other sets of stretches: add to zeroes in any order, then merge. */
int gaps_add(struct gaps *gaps, u64 start, u64 end);
int gaps_add_losses(struct gaps *gaps, const struct trace_stream *stream);
void gaps_merge(struct gaps *gaps);

#endif
