// SPDX-License-Identifier: MIT
#include <stdint.h>

#include "consumer/read/scan/dump_search.h"
#include "tests/fuzz/fuzz.h"

static void search(const struct dump *dump, enum dump_space space)
{
	static const struct needle needles[] = { { "needle", 6 }, { NULL, 8, 0x1234, 0xffff } };
	struct dump_search search = { dump, space, { 0, UINT64_MAX }, needles, 2, .threads = 1 };

	assert(!dump_search_run(&search));
	assert(search.cut_off + search.damaged <= search.searched);
}

int LLVMFuzzerTestOneInput(const u8 *data, size_t size)
{
	CLEANUP(close) int fd = fuzz_file(data, size);
	CLEANUP(dump_close) struct dump *dump = NULL;
	struct error error = {};

	if (dump_open(fd, &dump, &error)) {
		assert(*error.cause);
		return 0;
	}
	search(dump, DUMP_PHYSICAL);
	if (!dump_map_kernel(dump, &error))
		search(dump, DUMP_VIRTUAL);
	return 0;
}
