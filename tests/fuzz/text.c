// SPDX-License-Identifier: MIT
/* ftrace's text. Reading what is imported must find no damage but that of the text. */
#include <assert.h>

#include "consumer/read/reader/reader.h"
#include "tests/fuzz/fuzz.h"

int LLVMFuzzerTestOneInput(const u8 *data, size_t size)
{
	CLEANUP(rubato_trace_close) struct rubato_trace *trace = NULL;
	CLEANUP(close) int fd = fuzz_file(data, size);
	struct rubato_reader *reader;
	const struct rubato_item *item;
	struct error error = {};
	size_t damage = 0;
	char path[32];

	snprintf(path, sizeof(path), "/proc/self/fd/%d", fd);
	if (trace_open((const char *[]){ path }, 1, &trace, &error)) {
		assert(*error.cause);
		return 0;
	}
	if (rubato_reader_new(trace, NULL, &reader))
		return 0;
	while (rubato_reader_next(reader, &item) > 0)
		damage += rubato_item_kind(item) == RUBATO_ITEM_DAMAGE;
	assert(damage == trace->damage_count);
	rubato_reader_free(reader);
	return 0;
}
