/* SPDX-License-Identifier: MIT */
/*
 * The threads that wait on a trace's rings. Each NUMA node starts with one, which runs there if
 * its affinity allows, and gains more while they fall behind. Only a ring wakes them: no timer does.
 */
#ifndef RUBATO_DRAIN_WORKERS_H
#define RUBATO_DRAIN_WORKERS_H

#include "consumer/store/drain/ring.h"

struct workers;

/*
 * Serves a ring of the set that polls readable, in one thread at a time. Returns how many packets
 * were waiting. After an error the ring is left alone until workers_rearm().
 */
typedef int workers_serve_fn(void *context, size_t ring);

int workers_start(const struct ring_set *set, workers_serve_fn *serve, void *context,
		  struct workers **workers, struct error *error);
/* Waits on one more ring of the set. */
int workers_add(struct workers *workers, size_t ring, struct error *error);
void workers_rearm(struct workers *workers, size_t ring);
unsigned int workers_count(const struct workers *workers);

/* Waits for the threads. */
void workers_stop(struct workers *workers);
void workers_free(struct workers *workers);

#endif
