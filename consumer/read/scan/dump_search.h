/* SPDX-License-Identifier: MIT */
/* Searches a dump's memory on several threads. */
#ifndef RUBATO_SCAN_DUMP_SEARCH_H
#define RUBATO_SCAN_DUMP_SEARCH_H

#include "consumer/base/pool.h"
#include "consumer/read/dump/dump.h"
#include "consumer/read/scan/needles.h"

struct dump_match {
	u64 address;
	size_t needle; /* its index */
	const u8 *bytes;
};

struct dump_search {
	const struct dump *dump;
	enum dump_space space;
	struct address_range range; /* in which a match starts */
	const struct needle *needles;
	size_t needle_count;
	unsigned int threads;

	/* Runs on the workers, and puts a match into the output. With NULL they are only counted. */
	int (*found)(void *context, const struct dump_match *match, struct pool_output *output);
	/* Gets the output in the order of the addresses. */
	int (*emit)(void *context, const void *data, size_t size);
	void *context;

	/* Results. */
	u64 matches;
	u64 searched; /* bytes, these too: */
	u64 cut_off;
	u64 damaged;
};

/* Pages that cannot be read are counted and skipped. */
int dump_search_run(struct dump_search *search);

#endif
