// SPDX-License-Identifier: MIT
/* A JIT compiler's map, read in two pieces. */
#include <assert.h>
#include <string.h>

#include "daemon/trace/names/perf_map.h"
#include "tests/fuzz/fuzz.h"

#define BYTES_MAX (1 << 20)

/* The lines that hold an address have names, and rising layers. */
static void check(const struct perf_map *map, u64 address)
{
	const struct perf_line *line, *before = NULL;

	for (size_t cursor = 0; (line = perf_map_next(map, address, &cursor)); before = line) {
		assert(*line->name && !strchr(line->name, '\n'));
		assert(!before || before->layer < line->layer);
	}
}

int LLVMFuzzerTestOneInput(const u8 *data, size_t size)
{
	const char *text = (const char *)data;
	struct perf_map map = { 0 };
	ssize_t used = perf_map_add(&map, text, size / 2, 0, 1, BYTES_MAX);

	assert(used <= (ssize_t)(size / 2));
	if (used >= 0)
		perf_map_add(&map, text + used, size - used, 1, 2, BYTES_MAX);
	for (const struct perf_line *line = map.last; line; line = line->earlier) {
		check(&map, line->start);
		check(&map, line->start + line->size - 1);
	}
	perf_map_release(&map);
	return 0;
}
