/* SPDX-License-Identifier: MIT */
/* Rows that are found by numbers. A failure sets report.failed. */
#ifndef RUBATO_REPORT_MAP_H
#define RUBATO_REPORT_MAP_H

#include "consumer/analysis/report/report.h"

static inline void *row_find(const struct map *map, const void *key, size_t key_size)
{
	return map_value(map_find(map, key, key_size));
}

/* Makes a zeroed row if there is none. NULL on failure. */
static inline void *row_get(struct report *report, struct map *map, const void *key,
			    size_t key_size, size_t size)
{
	void *row;

	map->value_size = size;
	row = map_value(map_add(map, key, key_size));
	report->failed |= !row;
	return row;
}

#endif
