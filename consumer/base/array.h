/* SPDX-License-Identifier: MIT */
#ifndef RUBATO_BASE_ARRAY_H
#define RUBATO_BASE_ARRAY_H

#include <errno.h>
#include <stdlib.h>
#include <string.h>

/*
 * Makes room for one more item in an array that only grows, and only through this. `array` is the
 * address of its pointer. It needs no capacity: it is full whenever `count` is a power of two.
 */
static inline int array_grow(void *array, size_t count, size_t size)
{
	void *items;

	if (count & (count - 1))
		return 0;
	memcpy(&items, array, sizeof(items));
	items = reallocarray(items, 2 * count + 1, size);
	if (!items)
		return -ENOMEM;
	memcpy(array, &items, sizeof(items));
	return 0;
}

#endif
