// SPDX-License-Identifier: MIT
#include "consumer/base/text/value.h"
#include "daemon/base/message.h"
#include "daemon/cli/read/listing.h"
#include "daemon/cli/read/search.h"

int search_trace(const struct search_settings *settings, int argc, char **argv, struct error *error)
{
	CLEANUP(reading_close) struct reading reading = {};
	struct listing listing = {
		.needles = settings->needles,
		.needle_count = settings->needle_count,
		.threads = settings->threads,
		.format = settings->format,
	};
	u64 lost;
	int ret;

	ret = reading_open(&reading, &settings->reading, argc, argv, error);
	if (ret)
		return ret;
	if (settings->range || settings->virtual || settings->aligned)
		return error_usage(error,
				   "--virtual, --range and --aligned are for dumps, not traces");
	ret = reading_list(&reading, &listing, settings->count, error);

	lost = trace_counts(reading.trace, -1).lost;
	if (ret >= 0 && lost)
		message("the trace lost %s events, which could not be searched",
			value_count(lost).text);
	return ret;
}
