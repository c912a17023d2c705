// SPDX-License-Identifier: MIT
/* Programs and libraries, as the recorder reads them. */
#include <assert.h>
#include <string.h>

#include "consumer/read/symbols/binary.h"
#include "tests/fuzz/fuzz.h"

static int check_name(const struct binary_symbol *symbol, void *context)
{
	assert(*symbol->name && strlen(symbol->name) <= SYMBOLS_NAME_MAX);
	return 0;
}

int LLVMFuzzerTestOneInput(const u8 *data, size_t size)
{
	CLEANUP(close) int fd = fuzz_file(data, size);
	CLEANUP(binary_close) struct binary *binary = NULL;

	if (binary_read(fd, &(struct binary_place){ "/proc/self/none/app", -1 }, &binary, NULL))
		return 0;
	binary_for_each(binary, check_name, NULL);
	for (u64 offset = 0; offset < 4096; offset += 13) {
		const struct binary_symbol *found = binary_find(binary, offset);

		assert(!found || offset - found->offset < found->size);
	}
	return 0;
}
