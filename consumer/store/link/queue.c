// SPDX-License-Identifier: MIT
#include "consumer/store/link/queue.h"

#include <sys/eventfd.h>

#include "consumer/base/cleanup.h"

int queue_init(struct queue *queue)
{
	pthread_mutex_init(&queue->lock, NULL);
	pthread_cond_init(&queue->settled, NULL);
	TAILQ_INIT(&queue->parcels);
	queue->wake = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
	return queue->wake < 0 ? -errno : 0;
}

static void drop(struct queue *queue, struct parcel *parcel)
{
	TAILQ_REMOVE(&queue->parcels, parcel, node);
	flat_unit_release(&parcel->unit);
	free(parcel);
}

void queue_release(struct queue *queue)
{
	for (struct parcel *parcel = TAILQ_FIRST(&queue->parcels), *next; parcel; parcel = next) {
		next = TAILQ_NEXT(parcel, node);
		drop(queue, parcel);
	}
	cleanup_close(&queue->wake);
}

int queue_send(struct queue *queue, struct parcel *parcels, int count, struct error *error)
{
	int delivered = 0;

	pthread_mutex_lock(&queue->lock);
	for (int i = 0; i < count; i++) {
		parcels[i].result = queue->failure.code;
		parcels[i].waiting = !queue->closed;
		if (parcels[i].waiting)
			TAILQ_INSERT_TAIL(&queue->parcels, &parcels[i], node);
	}
	eventfd_write(queue->wake, 1);
	/* They are settled in order. */
	while (parcels[count - 1].waiting)
		pthread_cond_wait(&queue->settled, &queue->lock);
	while (delivered < count && !parcels[delivered].result)
		delivered++;
	if (!delivered && error)
		*error = queue->failure;
	pthread_mutex_unlock(&queue->lock);
	return delivered ?: parcels->result;
}

static bool is_same_file(const struct parcel *a, const struct parcel *b)
{
	return a->kept && a->part == b->part && a->unit.blocks->header.kind == FLAT_FILE &&
	       b->unit.blocks->header.kind == FLAT_FILE &&
	       !strcmp((const char *)a->unit.bytes, (const char *)b->unit.bytes);
}

int queue_keep(struct queue *queue, u64 part, struct flat_unit *unit)
{
	struct parcel *parcel = malloc(sizeof(*parcel)), *other;

	if (!parcel)
		return -ENOMEM;
	*parcel = (struct parcel){ part, *unit, .kept = true };
	*unit = (struct flat_unit){ 0 };
	pthread_mutex_lock(&queue->lock);
	TAILQ_FOREACH(other, &queue->parcels, node) {
		/* In the old one's place, so that a schema stays ahead of the packets. */
		if (!other->forgotten && is_same_file(other, parcel))
			break;
	}
	if (other) {
		other->forgotten = true;
		TAILQ_INSERT_AFTER(&queue->parcels, other, parcel, node);
	} else {
		TAILQ_INSERT_TAIL(&queue->parcels, parcel, node);
	}
	pthread_mutex_unlock(&queue->lock);
	eventfd_write(queue->wake, 1);
	return 0;
}

/* The thread may be sending one, so only it frees them. */
void queue_forget(struct queue *queue, u64 part)
{
	struct parcel *parcel;

	pthread_mutex_lock(&queue->lock);
	TAILQ_FOREACH(parcel, &queue->parcels, node)
		parcel->forgotten |= parcel->kept && parcel->part == part;
	pthread_mutex_unlock(&queue->lock);
}

struct parcel *queue_next(struct queue *queue)
{
	struct parcel *parcel, *next;

	pthread_mutex_lock(&queue->lock);
	for (parcel = TAILQ_FIRST(&queue->parcels); parcel; parcel = next) {
		next = TAILQ_NEXT(parcel, node);
		if (parcel->forgotten)
			drop(queue, parcel);
		else if (!parcel->last_block)
			break;
	}
	pthread_mutex_unlock(&queue->lock);
	return parcel;
}

/* With a failure it takes all, and also frees what is forgotten. */
static bool settle(struct queue *queue, u64 blocks, int result)
{
	bool any = false;

	for (struct parcel *parcel = TAILQ_FIRST(&queue->parcels), *next; parcel; parcel = next) {
		next = TAILQ_NEXT(parcel, node);
		if (parcel->waiting &&
		    (result || (parcel->last_block && parcel->last_block <= blocks))) {
			TAILQ_REMOVE(&queue->parcels, parcel, node);
			parcel->result = result;
			parcel->waiting = false;
			any = true;
		} else if (result && parcel->forgotten) {
			drop(queue, parcel);
		}
	}
	if (any)
		pthread_cond_broadcast(&queue->settled);
	return any;
}

bool queue_deliver(struct queue *queue, u64 blocks)
{
	bool any;

	pthread_mutex_lock(&queue->lock);
	any = settle(queue, blocks, 0);
	pthread_mutex_unlock(&queue->lock);
	return any;
}

bool queue_has_waiting(struct queue *queue)
{
	struct parcel *parcel;

	pthread_mutex_lock(&queue->lock);
	TAILQ_FOREACH(parcel, &queue->parcels, node)
		if (parcel->waiting)
			break;
	pthread_mutex_unlock(&queue->lock);
	return parcel;
}

void queue_fail(struct queue *queue, const struct error *why, bool for_good)
{
	pthread_mutex_lock(&queue->lock);
	queue->failure = *why;
	queue->closed |= for_good;
	settle(queue, 0, why->code);
	pthread_mutex_unlock(&queue->lock);
}

void queue_rewind(struct queue *queue)
{
	struct parcel *parcel;

	pthread_mutex_lock(&queue->lock);
	TAILQ_FOREACH(parcel, &queue->parcels, node)
		parcel->last_block = 0;
	pthread_mutex_unlock(&queue->lock);
}
