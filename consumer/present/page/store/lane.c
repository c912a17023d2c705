// SPDX-License-Identifier: MIT
#include "consumer/present/page/store/lane.h"

#include "consumer/base/array.h"
#include "consumer/present/page/store/coding.h"

#define LEAF_SLICES 1024
#define LEAF_BYTES (16 << 10)
#define FEW_SLICES 64 /* make a leaf, once all lanes together hold back more than the next */
#define PENDING_MAX (48 << 20)
#define FAN_BITS 2
#define FAN (1U << FAN_BITS)
#define SKETCH_GRAINS 64
/* Any two neighbours in a sketch are together longer than its grain. */
#define SKETCH_BYTES ((2 * SKETCH_GRAINS + 2) * CODED_MAX)

struct node {
	u64 start;
	u64 end;
	u64 offset; /* of its sketch, which a leaf's slices follow */
	u32 sketch_size;
	u32 size;
};

struct walker {
	struct lanes *lanes;
	const struct slices *lane;
	const struct walk *walk;
	struct slice held; /* while its count is above 0, the next may join it */
	enum tier tier;
};

static u64 sketch_grain(u64 start, u64 end)
{
	return (end - start) / SKETCH_GRAINS + 1;
}

static u32 nodes_at(const struct slices *lane, unsigned int level)
{
	return level < LANE_LEVELS ? lane->leaves >> FAN_BITS * level : 0;
}

/* Walking */

static inline enum tier tier_of(const struct walk *walk, u64 start, u64 end)
{
	enum tier tier = walk->zones ? TIER_EDGE : TIER_REST;

	while (tier < TIER_REST && !gaps_cross(&walk->zones[tier], start, end))
		tier++;
	return tier;
}

static bool gaps_cover(const struct gaps *gaps, u64 start, u64 end)
{
	size_t low = 0, high = gaps->count;

	while (low < high) {
		size_t middle = (low + high) / 2;

		if (gaps->items[middle].end <= end)
			low = middle + 1;
		else
			high = middle;
	}
	return low < gaps->count && gaps->items[low].start < start;
}

/* A sketch across a zone's border would merge the slices of two tiers, so that gets 0. */
static u64 grain_for(const struct walk *walk, const struct node *node)
{
	for (enum tier tier = TIER_EDGE; walk->zones && tier < TIER_REST; tier++) {
		const struct gaps *zone = &walk->zones[tier];

		if (gaps_cross(zone, node->start, node->end))
			return gaps_cover(zone, node->start, node->end) ? walk->grains[tier] : 0;
	}
	return walk->grains[TIER_REST];
}

static inline void merge(struct slice *held, const struct slice *next, bool has_levels)
{
	held->end = next->end;
	held->count += next->count;
	held->busy += next->busy;
	held->error = MAX(held->error, next->error);
	held->open |= next->open;
	if (next->longest > held->longest) {
		held->longest = next->longest;
		held->value = next->value;
	}
	if (likely(!has_levels))
		return;
	held->low = MIN(held->low, next->low);
	held->high = MAX(held->high, next->high);
	held->area += next->area;
}

static void give_held(const struct walker *walker)
{
	if (walker->held.count)
		walker->walk->take(walker->walk->context, &walker->held, walker->tier);
}

static void walk_bytes(struct walker *walker, const u8 *at, size_t size)
{
	const struct walk *walk = walker->walk;
	bool has_levels = walker->lane->has_levels;
	struct slice slice = { 0 }, *held = &walker->held;

	for (const u8 *start = at; (size_t)(at - start) < size;) {
		enum tier tier;

		decode_slice(&at, &slice, has_levels);
		if (slice.end < walk->from)
			continue;
		if (slice.start > walk->to)
			return;
		tier = tier_of(walk, slice.start, slice.end);
		if (held->count && tier == walker->tier &&
		    slice.end - held->start < walk->grains[tier] &&
		    tier_of(walk, held->start, slice.end) == tier) {
			merge(held, &slice, has_levels);
			continue;
		}
		give_held(walker);
		*held = slice;
		walker->tier = tier;
	}
}

static void walk_stored(struct walker *walker, u64 offset, size_t size)
{
	u8 bytes[LEAF_BYTES + CODED_MAX];

	if (spill_read(&walker->lanes->spill, offset, bytes, size))
		walk_bytes(walker, bytes, size);
}

// NOLINTNEXTLINE(misc-no-recursion): it goes down at most LANE_LEVELS
static void walk_nodes(struct walker *walker, unsigned int level, u32 first, u32 end)
{
	const struct walk *walk = walker->walk;

	for (u32 i = first; i < end; i++) {
		const struct node *node = &walker->lane->nodes[level][i];

		if (node->end < walk->from || node->start > walk->to)
			continue;
		if (sketch_grain(node->start, node->end) <= grain_for(walk, node))
			walk_stored(walker, node->offset, node->sketch_size);
		else if (level)
			walk_nodes(walker, level - 1, i * FAN, (i + 1) * FAN);
		else
			walk_stored(walker, node->offset + node->sketch_size, node->size);
	}
}

void lane_walk(struct lanes *lanes, const struct slices *lane, const struct walk *walk)
{
	struct walker walker = { lanes, lane, walk };

	if (lane->end < walk->from || lane->start > walk->to)
		return;
	for (unsigned int level = LANE_LEVELS; level--;)
		walk_nodes(&walker, level, nodes_at(lane, level + 1) * FAN, nodes_at(lane, level));
	walk_bytes(&walker, lane->pending, lane->pending_size);
	give_held(&walker);
}

/* Growing */

struct sketch {
	bool has_levels;
	struct slice_cursor cursor;
	u8 *end;
	u8 bytes[SKETCH_BYTES];
};

static void add_to_sketch(void *context, const struct slice *slice, enum tier tier)
{
	struct sketch *sketch = context;

	sketch->end = code_slice(sketch->end, &sketch->cursor, slice, sketch->has_levels);
}

/* Of the pending slices, or of the last nodes of the level below. */
static void store_sketch(struct lanes *lanes, const struct slices *lane, unsigned int level,
			 struct node *node)
{
	struct sketch sketch = { lane->has_levels, .end = sketch.bytes };
	const struct walk walk = { 0, UINT64_MAX,
				   .grains[TIER_REST] = sketch_grain(node->start, node->end),
				   add_to_sketch, &sketch };
	struct walker walker = { lanes, lane, &walk };

	if (level)
		walk_nodes(&walker, level - 1, nodes_at(lane, level - 1) - FAN,
			   nodes_at(lane, level - 1));
	else
		walk_bytes(&walker, lane->pending, lane->pending_size);
	give_held(&walker);
	node->sketch_size = sketch.end - sketch.bytes;
	node->offset = spill_append(&lanes->spill, sketch.bytes, node->sketch_size);
}

static u64 pending_start(const struct slices *lane)
{
	const u8 *at = lane->pending;
	struct slice first = { 0 };

	decode_slice(&at, &first, lane->has_levels);
	return first.start;
}

static bool completes_node(u32 leaves, unsigned int level)
{
	return level < LANE_LEVELS && !(leaves & ((1U << FAN_BITS * level) - 1));
}

static void drop_pending(struct lanes *lanes, struct slices *lane)
{
	lanes->pending_bytes -= lane->pending_capacity;
	lane->pending_capacity = 0;
	free(lane->pending);
	lane->pending = NULL;
}

static int store_leaf(struct lanes *lanes, struct slices *lane)
{
	for (unsigned int level = 0; completes_node(lane->leaves + 1, level); level++)
		if (array_grow(&lane->nodes[level], nodes_at(lane, level), sizeof(struct node)))
			return -ENOMEM;
	lane->leaves++;
	for (unsigned int level = 0; completes_node(lane->leaves, level); level++) {
		size_t index = nodes_at(lane, level) - 1;
		struct node *node = &lane->nodes[level][index];

		node->start = level ? lane->nodes[level - 1][index * FAN].start :
				      pending_start(lane);
		node->end = lane->end;
		node->size = level ? 0 : lane->pending_size;
		store_sketch(lanes, lane, level, node);
		spill_append(&lanes->spill, lane->pending, node->size);
	}
	lane->pending_size = lane->pending_count = 0;
	lane->cursor = (struct slice_cursor){ 0 };
	if (lanes->pending_bytes > PENDING_MAX)
		drop_pending(lanes, lane);
	return 0;
}

static int make_room(struct lanes *lanes, struct slices *lane)
{
	u32 capacity;
	u8 *grown;

	if (lane->pending_count == LEAF_SLICES || lane->pending_size >= LEAF_BYTES ||
	    (lanes->pending_bytes > PENDING_MAX && lane->pending_count >= FEW_SLICES)) {
		if (store_leaf(lanes, lane))
			return -ENOMEM;
		if (lane->pending)
			return 0;
	}
	capacity = MIN(lane->pending_capacity * 3 / 2 + CODED_MAX + 16, LEAF_BYTES + CODED_MAX - 1);
	grown = realloc(lane->pending, capacity);
	if (!grown)
		return -ENOMEM;
	lanes->pending_bytes += capacity - lane->pending_capacity;
	lane->pending = grown;
	lane->pending_capacity = capacity;
	return 0;
}

void lane_add(struct lanes *lanes, struct slices *lane, const struct slice *slice)
{
	struct slice cut;

	if (unlikely(lane->pending_count == LEAF_SLICES ||
		     lane->pending_capacity - lane->pending_size < CODED_MAX) &&
	    make_room(lanes, lane)) {
		lanes->spill.failure = -ENOMEM;
		return;
	}
	if (unlikely(slice->start < lane->end)) {
		cut = *slice;
		cut.start = lane->end;
		slice = &cut;
	}
	if (unlikely(!lane->count++))
		lane->start = slice->start;
	lane->pending_size = code_slice(lane->pending + lane->pending_size, &lane->cursor, slice,
					lane->has_levels) -
			     lane->pending;
	lane->pending_count++;
	lane->end = lane->cursor.time;
}

void lane_release(struct lanes *lanes, struct slices *lane)
{
	drop_pending(lanes, lane);
	for (unsigned int level = 0; level < LANE_LEVELS; level++)
		free(lane->nodes[level]);
}
