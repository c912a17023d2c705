// SPDX-License-Identifier: MIT
#include "consumer/read/dump/extents.h"

#include <errno.h>
#include <stdint.h>
#include <stdlib.h>
#include <sys/param.h>

#include "consumer/base/bisect.h"
#include "consumer/base/cleanup.h"

void extents_free(struct extents *extents)
{
	free(extents->items);
	*extents = (struct extents){};
}

static int append(struct extents *extents, struct extent extent)
{
	if (extents->count == extents->capacity) {
		size_t capacity = MAX(2 * extents->capacity, 64);
		struct extent *items = reallocarray(extents->items, capacity, sizeof(*items));

		if (!items)
			return -ENOMEM;
		extents->items = items;
		extents->capacity = capacity;
	}
	extents->items[extents->count++] = extent;
	return 0;
}

int extents_add(struct extents *extents, u64 start, u64 size, u64 target)
{
	struct extent *last = extents->count ? &extents->items[extents->count - 1] : NULL;

	if (size > UINT64_MAX - start || size > UINT64_MAX - target)
		return -EOVERFLOW;
	if (!size)
		return 0;
	if (last && last->end == start && extent_translate(last, start) == target) {
		last->end += size;
		return 0;
	}
	return append(extents, (struct extent){ start, start + size, target });
}

/* A binary heap, with the highest target first. */

static int heap_push(struct extents *heap, struct extent extent)
{
	size_t at = heap->count;
	int ret = append(heap, extent);

	if (ret)
		return ret;
	for (; at && heap->items[(at - 1) / 2].target < extent.target; at = (at - 1) / 2)
		heap->items[at] = heap->items[(at - 1) / 2];
	heap->items[at] = extent;
	return 0;
}

static void heap_pop(struct extents *heap)
{
	struct extent *items = heap->items;
	struct extent last = items[--heap->count];
	size_t at = 0;

	for (size_t child = 1; child < heap->count; at = child, child = 2 * at + 1) {
		if (child + 1 < heap->count && items[child + 1].target > items[child].target)
			child++;
		if (items[child].target <= last.target)
			break;
		items[at] = items[child];
	}
	items[at] = last;
}

/* Moves along the addresses, keeping in the heap the ranges that have begun. */
static int sweep(const struct extents *sorted, struct extents *heap, struct extents *out)
{
	const struct extent *next = sorted->items, *last = next + sorted->count;
	u64 at = 0;

	for (;;) {
		u64 until;
		int ret;

		while (next < last && (!heap->count || next->start == at)) {
			at = next->start;
			ret = heap_push(heap, *next++);
			if (ret)
				return ret;
		}
		if (!heap->count)
			return 0;

		until = next < last ? MIN(heap->items->end, next->start) : heap->items->end;
		ret = extents_add(out, at, until - at, extent_translate(heap->items, at));
		if (ret)
			return ret;
		at = until;
		while (heap->count && heap->items->end <= at)
			heap_pop(heap);
	}
}

static int compare_starts(const void *left, const void *right)
{
	const struct extent *a = left, *b = right;

	return (a->start > b->start) - (a->start < b->start);
}

int extents_resolve(struct extents *extents)
{
	CLEANUP(extents_free) struct extents heap = {};
	struct extents out = {};
	int ret;

	if (extents->count < 2)
		return 0;
	qsort(extents->items, extents->count, sizeof(*extents->items), compare_starts);
	ret = sweep(extents, &heap, &out);
	if (ret) {
		extents_free(&out);
		return ret;
	}
	free(extents->items);
	*extents = out;
	return 0;
}

const struct extent *extents_from(const struct extents *extents, u64 address)
{
	size_t low = BISECT(extents->count, i, extents->items[i].end <= address);

	return low < extents->count ? &extents->items[low] : NULL;
}

u64 extents_size(const struct extents *extents)
{
	u64 size = 0;

	for (size_t i = 0; i < extents->count; i++)
		size += extents->items[i].end - extents->items[i].start;
	return size;
}
