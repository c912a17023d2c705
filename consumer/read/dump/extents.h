/* SPDX-License-Identifier: MIT */
/*
 * Maps ranges of one address space onto another: offsets onto the records of a flattened file,
 * physical addresses onto a dump's contents, virtual addresses onto physical ones.
 */
#ifndef RUBATO_DUMP_EXTENTS_H
#define RUBATO_DUMP_EXTENTS_H

#include "common/types.h"

struct extent {
	u64 start;
	u64 end; /* the first address after it */
	u64 target; /* what start maps to */
};

/* Starts zeroed. */
struct extents {
	struct extent *items;
	size_t count;
	size_t capacity;
};

void extents_free(struct extents *extents);
#define cleanup_extents_free extents_free

/* Joins the range to the last one if it continues that. -EOVERFLOW if either side wraps. */
int extents_add(struct extents *extents, u64 start, u64 size, u64 target);

/* Sorts, and leaves each address to the range with the highest target that covers it. */
int extents_resolve(struct extents *extents);

/* Of sorted extents, the one that holds the address, or else the next, or else NULL. */
const struct extent *extents_from(const struct extents *extents, u64 address);

/* The sum of the sizes of extents that do not overlap. */
u64 extents_size(const struct extents *extents);

static inline const struct extent *extents_next(const struct extents *extents,
						const struct extent *extent)
{
	return extent + 1 < extents->items + extents->count ? extent + 1 : NULL;
}

static inline u64 extent_translate(const struct extent *extent, u64 address)
{
	return extent->target + (address - extent->start);
}

#endif
