// SPDX-License-Identifier: MIT
#include "daemon/cli/read/listing.h"

static void warn(void *reading, const char *damage)
{
	reading_warn(reading, damage);
}

int reading_end_output(struct outbuf *output, int ret, struct error *error)
{
	/* A reader that has left, as `head` does, is no failure. */
	if (output->failure == -EPIPE)
		ret = 0;
	else if (output->failure)
		error_errno(error, ret, "cannot write to standard output");
	outbuf_release(output);
	return ret;
}

int reading_list(struct reading *reading, struct listing *listing, bool count, struct error *error)
{
	struct outbuf output = { .fd = STDOUT_FILENO };
	int ret;

	listing->trace = reading->trace;
	listing->selection = reading->selection;
	listing->output = count ? NULL : &output;
	listing->format = printer_format_for(listing->format, output.fd);
	listing->warn = warn;
	listing->context = reading;
	ret = listing_run(listing);
	listing->output = NULL;
	ret = reading_end_output(&output, ret, error);
	if (count && !ret)
		printf("%llu\n", listing->events);
	return ret ?: reading->damaged;
}
