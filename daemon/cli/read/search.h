/* SPDX-License-Identifier: MIT */
/* What the two halves of `rubato search` share. */
#ifndef RUBATO_READ_SEARCH_H
#define RUBATO_READ_SEARCH_H

#include "consumer/present/text/printer.h"
#include "consumer/read/scan/needles.h"
#include "daemon/cli/read/reading.h"

struct search_settings {
	struct option_strings values;
	struct option_strings strings;
	u64 width;
	char *mask;
	u64 threads;
	int format;
	bool count;

	struct reading_options reading;

	char *range;
	bool virtual;
	bool aligned;

	/* The values, then the strings. */
	struct needle needles[NEEDLES_MAX];
	size_t needle_count;
};

int search_dump(const struct search_settings *settings, const char *path, struct error *error);
int search_trace(const struct search_settings *settings, int argc, char **argv,
		 struct error *error);

#endif
