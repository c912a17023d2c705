/* SPDX-License-Identifier: MIT */
/* What the two halves of `rubato search` share. */
#ifndef RUBATO_CLI_SEARCH_H
#define RUBATO_CLI_SEARCH_H

#include "consumer/search/needles.h"
#include "daemon/option.h"

enum search_format {
	SEARCH_TEXT,
	SEARCH_JSON,
	SEARCH_CSV
};

struct search_settings {
	struct option_strings values;
	struct option_strings strings;
	u64 width;
	char *mask;
	u64 threads;
	int format;
	bool count;

	char *range;
	bool virtual;
	bool aligned;

	/* The values, then the strings. */
	struct needle needles[NEEDLES_MAX];
	size_t needle_count;
};

int search_dump(const struct search_settings *settings, const char *path, struct error *error);

#endif
