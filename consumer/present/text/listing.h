/* SPDX-License-Identifier: MIT */
/*
 * Prints or counts some of a trace's events, with a slice of time for each thread. It pays where
 * most events are passed over: threads that print much soon wait for the one that is first.
 */
#ifndef RUBATO_TEXT_LISTING_H
#define RUBATO_TEXT_LISTING_H

#include "consumer/present/text/printer.h"
#include "consumer/read/reader/reader.h"
#include "consumer/read/scan/scanner.h"

struct listing {
	const struct rubato_trace *trace;
	const struct rubato_selection *selection;
	/* With any needles, only the events that hold one are listed, and no losses. */
	const struct needle *needles;
	size_t needle_count;
	unsigned int threads;

	enum printer_format format;
	struct outbuf *output; /* NULL to count only */
	/* Is told of damage, in its place among the lines. */
	void (*warn)(void *context, const char *damage);
	void *context;

	u64 events; /* the result */
};

int listing_run(struct listing *listing);

#endif
