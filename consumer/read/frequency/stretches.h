/* SPDX-License-Identifier: MIT */
/* The stretches that a trace marks as incomplete. */
#ifndef RUBATO_FREQUENCY_STRETCHES_H
#define RUBATO_FREQUENCY_STRETCHES_H

#include "consumer/format/schema/stretch.h"
#include "consumer/read/trace/trace.h"

/* In the order of their starts. They may overlap. */
struct stretches {
	struct stretch *items;
	size_t count;
};

/*
 * Finds those that overlap the time from `start` to `end`, and cuts them to it. The trace's own
 * start and end stand for all that it covers. It replaces what `stretches` held, which is zeroes at
 * first. Their names last as long as the trace.
 */
int stretches_find(const struct rubato_trace *trace, u64 start, u64 end,
		   struct stretches *stretches);

static inline void cleanup_stretches(struct stretches *stretches)
{
	free(stretches->items);
}

/* Spans all of one cause with one. Returns how many there are. */
size_t stretches_sum(const struct stretches *stretches, u8 cause, struct stretch *all);

#endif
