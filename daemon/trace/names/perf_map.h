/* SPDX-License-Identifier: MIT */
/*
 * What a JIT compiler has written to its perf-PID.map: lines of "START SIZE NAME", in hexadecimal.
 * They have no times, and a later one may take the addresses of an earlier. The text may be anybody's.
 */
#ifndef RUBATO_NAMES_PERF_MAP_H
#define RUBATO_NAMES_PERF_MAP_H

#include <sys/types.h>

#include "consumer/base/map.h"

struct perf_line {
	u64 start;
	u64 size;
	/* It was written between these times. */
	u64 after;
	u64 by;
	u32 layer; /* higher than that of any earlier line that it overlaps */
	struct perf_line *earlier;
	char name[];
};

/* Starts zeroed. */
struct perf_map {
	struct map pages; /* the lines that touch each */
	struct perf_line *last;
	size_t bytes; /* of memory */
	bool skipping; /* the rest of a line that is too long */
};

void perf_map_release(struct perf_map *map);

/*
 * Takes the whole lines, and passes over those that make no sense. Returns how many bytes it is
 * done with. After ENOMEM, as for more memory than `bytes_max`, later lines are missing for good.
 */
ssize_t perf_map_add(struct perf_map *map, const char *text, size_t size, u64 after, u64 by,
		     size_t bytes_max);

/* The next line that holds the address, from the oldest on; or NULL. `cursor` starts at 0. */
const struct perf_line *perf_map_next(const struct perf_map *map, u64 address, size_t *cursor);

#endif
