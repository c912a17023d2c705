/* SPDX-License-Identifier: MIT */
/* Rows that are found by up to three numbers. A failure sets report.failed. */
#ifndef RUBATO_REPORT_MAP_H
#define RUBATO_REPORT_MAP_H

#include <stdint.h>

#include "consumer/analysis/report/report.h"

struct map_key {
	u64 words[3];
};

#define MAP_KEY(...) ((struct map_key){ { __VA_ARGS__ } })
#define KEY_OF(pointer) ((u64)(uintptr_t)(pointer))

static inline void *map_find(const struct intern *map, struct map_key key)
{
	return intern_value(intern_find(map, &key, sizeof(key)));
}

/* Makes a zeroed row if there is none. NULL on failure. */
static inline void *map_get(struct report *report, struct intern *map, struct map_key key,
			    size_t size)
{
	void *row;

	map->value_size = size;
	row = intern_value(intern_add(map, &key, sizeof(key)));
	report->failed |= !row;
	return row;
}

/* In the order of their making. */
#define map_for_each(row, map) \
	for (u32 at_ = 0; at_ < (map)->count && ((row) = (void *)(map)->entries[at_]->value); at_++)

#endif
