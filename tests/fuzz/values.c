// SPDX-License-Identifier: MIT
/* The values that options take. */
#include "consumer/base/text/value.h"
#include "consumer/read/scan/needles.h"
#include "tests/fuzz/fuzz.h"

int LLVMFuzzerTestOneInput(const u8 *data, size_t size)
{
	CLEANUP(free) char *text = fuzz_text(data, size);
	struct value_form form = { .width = 8 << size % 4, .mask = strchr(text, ' ') };
	struct address_range range;
	struct needle needle;
	struct error error;
	u64 number;

	value_parse_number(text, &number, &error);
	value_parse_size(text, &number, &error);
	value_parse_time(text, &number, &error);
	if (!needle_parse_value(text, &form, &needle, &error))
		assert(needle.size * 8 == form.width);
	if (!address_range_parse(text, &range, &error))
		assert(range.start < range.end);
	return 0;
}
