/* SPDX-License-Identifier: MIT */
/*
 * Lanes of slices, in bounded space however many are added.
 *
 * Time falls into tiers: the edges of findings, their surroundings, and the rest. Each tier has a
 * budget of slices, and a grain that starts at zero. Neighbours in a lane that together fit in one
 * grain are merged, and a tier that passes its budget doubles its grain. So a small trace is kept
 * whole, and a long or lonely slice always is.
 */
#ifndef RUBATO_PAGE_LANES_H
#define RUBATO_PAGE_LANES_H

#include <sys/queue.h>

#include "consumer/model/gaps.h"

enum tier {
	TIER_EDGE,
	TIER_NEAR,
	TIER_REST,
	TIERS
};

struct slice {
	u64 start;
	u64 end;
	u64 longest; /* of those merged in it */
	double amount; /* the sum of their lengths, each times its level */
	u32 value; /* of the longest, or of the first among equals */
	u32 count : 30; /* saturates */
	u32 tier : 2;
};

/* Starts zeroed. Its slices are in order, and do not overlap. */
struct slices {
	struct slice *items;
	size_t count;
	size_t capacity;
	LIST_ENTRY(slices) link; /* in the pool, once it has any */
};

struct tier_state {
	size_t allowance; /* of whole slices, which may pass the budget until any must merge */
	size_t budget;
	size_t count; /* without the first of each lane, which can never merge away */
	u64 grain;
};

/* Lanes that share budgets. Starts zeroed, but for `zones`, `length`, allowances and budgets. */
struct lanes {
	const struct gaps *zones; /* of each tier but the last */
	u64 length; /* of all the time */
	struct tier_state tiers[TIERS];
	LIST_HEAD(, slices) all;
	bool failed; /* memory ran short */
};

/*
 * Returns where to store the slice's value, until the next call, or NULL if it is not needed. What
 * overlaps the lane's last slice is cut off.
 */
u32 *lanes_add(struct lanes *lanes, struct slices *lane, u64 start, u64 end, double level);
/* Frees its slices, and gives their room back to the budgets. */
void lanes_remove(struct lanes *lanes, struct slices *lane);
void lanes_release(struct lanes *lanes);

static inline u64 slices_end(const struct slices *lane)
{
	return lane->count ? lane->items[lane->count - 1].end : 0;
}

#endif
