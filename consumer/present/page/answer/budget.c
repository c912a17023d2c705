// SPDX-License-Identifier: MIT
/*
 * How much of a timeline goes into a file. Time falls into tiers: the edges of findings, their
 * surroundings, and the rest. In each pool of lanes, each tier gets the finest grain that keeps it
 * within its budget. So a small trace is kept whole, and a long or lonely slice always is.
 */
#include "consumer/present/page/answer/answer.h"

#define EDGE_NS 1000000 /* on each side of a finding's start and end */
#define ROUNDS_MAX 12

/* In slices, which take 4 to 15 bytes. */
static const struct budget {
	u64 whole; /* up to so many, none is merged */
	u64 merged;
} budgets[POOLS][TIERS] = {
	[POOL_MACHINE] = { { 100000, 100000 }, { 400000, 200000 }, { 200000, 200000 } },
	[POOL_TASKS] = { { 100000, 100000 }, { 1500000, 200000 }, { 400000, 200000 } },
	[POOL_EVENTS] = { { 100000, 50000 }, { 300000, 50000 }, { 300000, 50000 } },
	[POOL_TEXTS] = { { 2000, 2000 }, { 2000, 2000 }, { 4000, 4000 } },
};

struct census {
	u64 given[TIERS];
	u64 whole[TIERS]; /* that those stand for */
};

static void count_slice(void *context, const struct slice *slice, enum tier tier)
{
	struct census *census = context;

	census->given[tier]++;
	census->whole[tier] += slice->count;
}

static struct census take_census(const struct detail *detail, struct timeline *timeline,
				 const struct cast *cast, enum pool pool)
{
	struct walk walk = detail_walk(detail, pool);
	struct census census = { 0 };

	walk.take = count_slice;
	walk.context = &census;
	for (size_t i = 0; i < cast->count; i++) {
		const struct track *track = cast->tracks[i];

		for (enum lane_kind kind = 0; kind < LANES; kind++)
			for (u32 at = 0; lane_types[kind].pool == pool && at < track->depths[kind];
			     at++)
				lane_walk(&timeline->lanes, &track->lanes[kind][at], &walk);
	}
	return census;
}

/* The search for one tier's grain, from coarse to fine. */
struct search {
	u64 before; /* the last that fitted */
	bool is_over;
};

/* Slices are about as many more as the grain is finer, so it steps by that ratio. */
static u64 refine(struct search *search, u64 grain, const struct budget *budget, u64 given,
		  u64 whole)
{
	search->is_over = true;
	if (whole <= budget->whole)
		return 0;
	if (given > budget->merged)
		return search->before;
	if (given > budget->merged / 4 * 3)
		return grain;
	*search = (struct search){ grain };
	return (u64)((double)grain * (double)given / (0.9 * (double)budget->merged)) + 1;
}

static void fit_pool(struct detail *detail, struct timeline *timeline, const struct cast *cast,
		     enum pool pool)
{
	u64 *grains = detail->grains[pool];
	struct search searches[TIERS];
	bool goes_on = true;

	for (enum tier tier = 0; tier < TIERS; tier++) {
		grains[tier] = timeline->end - timeline->start + 1;
		searches[tier] = (struct search){ grains[tier] };
	}
	for (int round = 0; goes_on && round < ROUNDS_MAX; round++) {
		struct census census = take_census(detail, timeline, cast, pool);

		goes_on = false;
		for (enum tier tier = 0; tier < TIERS; tier++) {
			if (searches[tier].is_over)
				continue;
			grains[tier] = refine(&searches[tier], grains[tier], &budgets[pool][tier],
					      census.given[tier], census.whole[tier]);
			goes_on |= !searches[tier].is_over;
		}
	}
	for (enum tier tier = 0; tier < TIERS; tier++)
		if (!searches[tier].is_over)
			grains[tier] = searches[tier].before;
}

static int add_zone(struct gaps *zone, u64 start, u64 end, u64 margin)
{
	return gaps_add(zone, start - MIN(start, margin), end + margin);
}

int detail_fit(struct detail *detail, struct timeline *timeline, const struct cast *cast,
	       const struct report *report)
{
	struct gaps *zones = detail->zones;

	detail->to = UINT64_MAX;
	detail->has_zones = true;
	for (size_t i = 0; i < report->finding_count; i++) {
		u64 start = report->findings[i].time, length = report->findings[i].duration_ns;

		if (add_zone(&zones[TIER_EDGE], start, start, EDGE_NS) ||
		    add_zone(&zones[TIER_EDGE], start + length, start + length, EDGE_NS) ||
		    add_zone(&zones[TIER_NEAR], start, start + length, MAX(length / 2, EDGE_NS)))
			return -ENOMEM;
	}
	gaps_merge(&zones[TIER_EDGE]);
	gaps_merge(&zones[TIER_NEAR]);
	for (enum pool pool = 0; pool < POOLS; pool++)
		fit_pool(detail, timeline, cast, pool);
	return 0;
}
