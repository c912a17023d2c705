/* SPDX-License-Identifier: MIT */
/* Ranges of addresses that do not overlap, each with a value, found by any address within them. */
#ifndef RUBATO_SYMBOLS_RANGES_H
#define RUBATO_SYMBOLS_RANGES_H

#include "common/types.h"

struct range {
	u64 start;
	u64 size;
	void *value;
};

/* Starts zeroed. The ranges are in order, in short blocks, so that adding one moves only a few. */
struct ranges {
	struct range_block {
		struct range *items;
		size_t count;
	} * blocks;
	size_t count;
};

/* EEXIST: it overlaps one that is there. EINVAL: it is empty, or wraps around. */
int ranges_add(struct ranges *ranges, const struct range *range);
/* The value, or NULL. */
void *ranges_find(const struct ranges *ranges, u64 address);
/* `release` is given each value, unless it is NULL. */
void ranges_release(struct ranges *ranges, void (*release)(void *value));

#endif
