/* SPDX-License-Identifier: MIT */
/* What waits to be sent or acknowledged, between those who write a trace and the link's thread. */
#ifndef RUBATO_LINK_QUEUE_H
#define RUBATO_LINK_QUEUE_H

#include <pthread.h>
#include <sys/queue.h>

#include "consumer/format/flat/encoder.h"

struct parcel {
	u64 part;
	struct flat_unit unit; /* with no blocks, it ends the part */

	TAILQ_ENTRY(parcel) node;
	bool kept;
	bool forgotten;
	bool waiting;
	int result;
	u64 last_block; /* the thread's: its number in this connection, or 0 before it is sent */
};

struct queue {
	pthread_mutex_t lock;
	pthread_cond_t settled;
	TAILQ_HEAD(, parcel) parcels;
	int wake; /* an eventfd, for the thread */
	bool closed;
	struct error failure;
};

int queue_init(struct queue *queue);
void queue_release(struct queue *queue);

/* Waits, and returns how many were delivered, from the first on, or an error if none. */
int queue_send(struct queue *queue, struct parcel *parcels, int count, struct error *error);

/*
 * Takes the unit, and does not wait. Every connection gets it, until the part is forgotten or a
 * side file of its name replaces it.
 */
int queue_keep(struct queue *queue, u64 part, struct flat_unit *unit);
void queue_forget(struct queue *queue, u64 part);

/* The rest is for the thread. This returns the first that is unsent, or NULL. */
struct parcel *queue_next(struct queue *queue);
/* Those that ended by this block have arrived. Returns whether there were any. */
bool queue_deliver(struct queue *queue, u64 blocks);
bool queue_has_waiting(struct queue *queue);
/* Turns away all who wait, and if `for_good` all who come later. */
void queue_fail(struct queue *queue, const struct error *why, bool for_good);
/* For a new connection. */
void queue_rewind(struct queue *queue);

#endif
