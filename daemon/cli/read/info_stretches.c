// SPDX-License-Identifier: MIT
#include "daemon/cli/read/info_stretches.h"

#include <stdint.h>

#include "consumer/base/text/value.h"
#include "consumer/read/frequency/stretches.h"

static void print_json(const struct stretches *stretches)
{
	fputs(", \"incomplete\": [", stdout);
	for (size_t i = 0; i < stretches->count; i++)
		printf("%s{%s}", i ? ", " : "", stretch_json(&stretches->items[i]).text);
	putchar(']');
}

/* One row for each cause: `print` shows every stretch in its place. */
static void print_text(const struct stretches *stretches)
{
	for (unsigned int cause = 0; cause <= UINT8_MAX; cause++) {
		struct stretch all;
		size_t count = stretches_sum(stretches, cause, &all);

		if (!count)
			continue;
		printf("%-13s%s\n%-13s", "Incomplete", stretch_sentence(&all).text, "");
		if (count > 1)
			printf("%s stretches ", value_count(count).text);
		printf("from %llu.%09llu to %llu.%09llu\n", all.since / NS_PER_SECOND,
		       all.since % NS_PER_SECOND, all.until / NS_PER_SECOND,
		       all.until % NS_PER_SECOND);
	}
}

int info_stretches_print(const struct rubato_trace *trace, bool json)
{
	CLEANUP(stretches) struct stretches stretches = { 0 };
	int ret = stretches_find(trace, trace->start, trace->end, &stretches);

	if (ret)
		return ret;
	if (json)
		print_json(&stretches);
	else
		print_text(&stretches);
	return 0;
}
