/* SPDX-License-Identifier: MIT */
/*
 * What one thread counts with. It adds events up under their raw bytes, which is quick, and works
 * out a key only for bytes that are new. From time to time it hands its sums on to the groups.
 */
#ifndef RUBATO_COUNT_COUNTER_H
#define RUBATO_COUNT_COUNTER_H

#include <pthread.h>

#include "consumer/analysis/count/paths.h"
#include "consumer/read/reader/reader.h"

struct counter_config {
	const struct rubato_trace *trace;
	struct groups *groups;
	pthread_mutex_t *lock; /* for the groups */
	/* If the question needs paths. The reader then gives all, and `selection` says what counts. */
	struct call_paths *paths;
	const struct rubato_selection *selection;
};

struct counter;

/* NULL if memory is short. */
struct counter *counter_new(const struct counter_config *config);
void counter_free(struct counter *counter);
DEFINE_CLEANUP(struct counter *, counter_free)

/*
 * Counts the reader's events and losses from `first` to `last`. Returns 0 at its end, or 1 with
 * damage to tell of; call it again to go on. E2BIG is as for groups_add().
 */
int counter_read(struct counter *counter, struct rubato_reader *reader, u64 first, u64 last,
		 const char **damage);
int counter_hand_on(struct counter *counter);

#endif
