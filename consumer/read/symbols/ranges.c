// SPDX-License-Identifier: MIT
#include "consumer/read/symbols/ranges.h"

#include "consumer/base/array.h"

#define BLOCK_MAX 256 /* a power of two, for array_grow() */

/* Both give the last that starts at or before the address, or else the first. Neither branches. */
static struct range_block *find_block(const struct ranges *ranges, u64 address)
{
	struct range_block *block = ranges->blocks;

	for (size_t count = ranges->count; count > 1; count -= count / 2)
		block += block[count / 2].items->start <= address ? count / 2 : 0;
	return block;
}

static struct range *find_range(const struct range_block *block, u64 address)
{
	struct range *range = block->items;

	for (size_t count = block->count; count > 1; count -= count / 2)
		range += range[count / 2].start <= address ? count / 2 : 0;
	return range;
}

void *ranges_find(const struct ranges *ranges, u64 address)
{
	const struct range *range;

	if (!ranges->count)
		return NULL;
	range = find_range(find_block(ranges, address), address);
	return address - range->start < range->size ? range->value : NULL;
}

static int insert_block(struct ranges *ranges, size_t at, const struct range *items, size_t count)
{
	struct range *copy;

	if (array_grow(&ranges->blocks, ranges->count, sizeof(*ranges->blocks)))
		return -ENOMEM;
	copy = malloc(count * sizeof(*copy));
	if (!copy)
		return -ENOMEM;
	memcpy(copy, items, count * sizeof(*copy));
	memmove(ranges->blocks + at + 1, ranges->blocks + at,
		(ranges->count - at) * sizeof(*ranges->blocks));
	ranges->blocks[at] = (struct range_block){ copy, count };
	ranges->count++;
	return 0;
}

static int split_block(struct ranges *ranges, size_t at)
{
	if (insert_block(ranges, at + 1, ranges->blocks[at].items + BLOCK_MAX / 2, BLOCK_MAX / 2))
		return -ENOMEM;
	ranges->blocks[at].count = BLOCK_MAX / 2;
	return 0;
}

int ranges_add(struct ranges *ranges, const struct range *range)
{
	u64 last = range->start + range->size - 1;
	const struct range *nearest;
	struct range_block *block;
	size_t at;

	if (!range->size || last < range->start)
		return -EINVAL;
	if (!ranges->count)
		return insert_block(ranges, 0, range, 1);
	block = find_block(ranges, last);
	if (block->count == BLOCK_MAX) {
		if (split_block(ranges, block - ranges->blocks))
			return -ENOMEM;
		block = find_block(ranges, last);
	}
	nearest = find_range(block, last);
	at = nearest - block->items;
	if (nearest->start <= last) {
		if (nearest->start + nearest->size - 1 >= range->start)
			return -EEXIST;
		at++;
	}
	if (array_grow(&block->items, block->count, sizeof(*range)))
		return -ENOMEM;
	memmove(block->items + at + 1, block->items + at, (block->count - at) * sizeof(*range));
	block->items[at] = *range;
	block->count++;
	return 0;
}

void ranges_release(struct ranges *ranges, void (*release)(void *value))
{
	for (size_t i = 0; i < ranges->count; i++) {
		for (size_t j = 0; release && j < ranges->blocks[i].count; j++)
			release(ranges->blocks[i].items[j].value);
		free(ranges->blocks[i].items);
	}
	free(ranges->blocks);
	*ranges = (struct ranges){ 0 };
}
