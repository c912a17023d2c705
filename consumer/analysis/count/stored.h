/* SPDX-License-Identifier: MIT */
/* Counts a stored trace, with a slice of time for each thread. */
#ifndef RUBATO_COUNT_STORED_H
#define RUBATO_COUNT_STORED_H

#include "consumer/analysis/count/groups.h"

struct stored_count {
	const struct rubato_trace *trace;
	const struct rubato_selection *selection;
	unsigned int threads;
	/* Is told of damage, in order. */
	void (*warn)(void *context, const char *damage);
	void *context;
};

/* E2BIG is as for groups_add(). */
int count_stored(const struct stored_count *request, struct groups *groups);

#endif
