// SPDX-License-Identifier: MIT
#include "consumer/present/page/lanes.h"

#include <sys/param.h>

#define FIRST_GRAIN 1000
#define COUNT_MAX ((1U << 30) - 1)

static bool fits(const struct lanes *lanes, const struct slice *last, const struct slice *next)
{
	return last->tier == next->tier && next->end - last->start < lanes->tiers[last->tier].grain;
}

/* Returns whether `next` gives the value. */
static bool merge(struct slice *last, const struct slice *next)
{
	bool longer = next->longest > last->longest;

	last->end = next->end;
	last->amount += next->amount;
	last->count = MIN((u32)last->count + next->count, COUNT_MAX);
	if (longer) {
		last->longest = next->longest;
		last->value = next->value;
	}
	return longer;
}

static void compact(struct lanes *lanes, struct slices *lane)
{
	size_t last = 0;

	for (size_t i = 1; i < lane->count; i++) {
		if (fits(lanes, &lane->items[last], &lane->items[i])) {
			merge(&lane->items[last], &lane->items[i]);
			lanes->tiers[lane->items[i].tier].count--;
		} else {
			lane->items[++last] = lane->items[i];
		}
	}
	lane->count = MIN(last + 1, lane->count);
}

/*
 * It frees a quarter of the budget, so that the work is spread over many slices. If all has merged
 * that ever can, the budget gives way.
 */
static void coarsen(struct lanes *lanes, struct tier_state *tier)
{
	struct slices *lane;

	while (tier->count > tier->budget / 4 * 3) {
		if (tier->grain > lanes->length) {
			tier->budget = MAX(tier->budget, 2 * tier->count);
			return;
		}
		tier->grain = MAX(2 * tier->grain, FIRST_GRAIN);
		LIST_FOREACH(lane, &lanes->all, link)
			compact(lanes, lane);
	}
}

static int make_room(struct lanes *lanes, struct slices *lane)
{
	size_t capacity = lane->capacity + lane->capacity / 2 + 2;
	struct slice *items = reallocarray(lane->items, capacity, sizeof(*items));

	if (!items)
		return -ENOMEM;
	if (!lane->items)
		LIST_INSERT_HEAD(&lanes->all, lane, link);
	lane->items = items;
	lane->capacity = capacity;
	return 0;
}

u32 *lanes_add(struct lanes *lanes, struct slices *lane, u64 start, u64 end, double level)
{
	struct slice slice = { MAX(start, slices_end(lane)), .count = 1 }, *last;
	struct tier_state *tier;

	slice.end = MAX(end, slice.start);
	slice.longest = slice.end - slice.start;
	slice.amount = level * (double)slice.longest;
	while (slice.tier < TIER_REST &&
	       !gaps_cross(&lanes->zones[slice.tier], slice.start, slice.end))
		slice.tier++;
	tier = &lanes->tiers[slice.tier];
	if (unlikely(tier->count >= (tier->grain ? tier->budget : tier->allowance)))
		coarsen(lanes, tier);

	last = lane->count ? &lane->items[lane->count - 1] : NULL;
	if (last && fits(lanes, last, &slice))
		return merge(last, &slice) ? &last->value : NULL;
	if (lane->count == lane->capacity && make_room(lanes, lane)) {
		lanes->failed = true;
		return NULL;
	}
	tier->count += !!last;
	lane->items[lane->count] = slice;
	return &lane->items[lane->count++].value;
}

void lanes_remove(struct lanes *lanes, struct slices *lane)
{
	if (!lane->items)
		return;
	for (size_t i = 1; i < lane->count; i++)
		lanes->tiers[lane->items[i].tier].count--;
	LIST_REMOVE(lane, link);
	free(lane->items);
	*lane = (struct slices){ 0 };
}

void lanes_release(struct lanes *lanes)
{
	while (!LIST_EMPTY(&lanes->all))
		lanes_remove(lanes, LIST_FIRST(&lanes->all));
}
