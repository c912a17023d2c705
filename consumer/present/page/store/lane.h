/* SPDX-License-Identifier: MIT */
/*
 * A lane keeps every slice that it is given, and gives back any stretch at any grain, in a time that
 * depends on the size of the answer and not on that of the lane.
 *
 * It is a tree. A leaf holds about a thousand slices, and any other node has four children. Each
 * node has a sketch: its slices, merged at a grain of 1/64 of its length. A walk takes a node's
 * sketch if that is fine enough, and otherwise goes down. Only the nodes' offsets stay in memory.
 */
#ifndef RUBATO_STORE_LANE_H
#define RUBATO_STORE_LANE_H

#include "consumer/model/gaps.h"
#include "consumer/present/page/store/spill.h"

#define LANE_LEVELS 9

enum slice_openness {
	OPEN_START = 1, /* it had begun earlier than the trace shows */
	OPEN_END = 2
};

/* One slice, or neighbours that together fit in a grain. */
struct slice {
	u64 start;
	u64 end;
	u64 value; /* a label, or the bits of a level. If merged, the longest's */
	u64 error; /* of both ends together, or UINT64_MAX. If merged, the largest */
	u8 open;

	/* A walk fills in the rest. */
	u64 count;
	u64 busy; /* the sum of their lengths */
	u64 longest;
	double low; /* of levels, like the next two */
	double high;
	double area;
};

/* What lanes share. */
struct lanes {
	struct spill spill;
	size_t pending_bytes;
};

/* Where a list of slices has got to. Each is stored by its differences from this. */
struct slice_cursor {
	u64 time;
	u64 error;
};

/* Starts zeroed, but for `has_levels`. Its slices are in order, and do not overlap. */
struct slices {
	bool has_levels;
	u64 count;
	u64 start;
	u64 end;

	u8 *pending; /* the leaf that is being filled */
	u32 pending_size;
	u32 pending_capacity;
	u32 pending_count;
	u32 leaves;
	struct slice_cursor cursor;
	struct node *nodes[LANE_LEVELS];
};

/* Findings have finer grains than the rest. */
enum tier {
	TIER_EDGE,
	TIER_NEAR,
	TIER_REST,
	TIERS
};

struct walk {
	u64 from; /* it gives what touches this stretch, and may give a little more */
	u64 to;
	const struct gaps *zones; /* of each tier but the last; or NULL */
	u64 grains[TIERS]; /* 0 merges nothing */
	void (*take)(void *context, const struct slice *slice, enum tier tier);
	void *context;
};

/* What overlaps the lane's last slice is cut off. A failure is kept in the spill. */
void lane_add(struct lanes *lanes, struct slices *lane, const struct slice *slice);
void lane_walk(struct lanes *lanes, const struct slices *lane, const struct walk *walk);
void lane_release(struct lanes *lanes, struct slices *lane);

static inline u64 level_bits(double level)
{
	u64 bits;

	memcpy(&bits, &level, sizeof(bits));
	return bits;
}

#endif
