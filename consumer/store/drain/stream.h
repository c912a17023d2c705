/* SPDX-License-Identifier: MIT */
/*
 * Takes one discarding ring through a succession of sinks. The caller holds the lock.
 *
 * A packet is released only once it is stored, and the same call moves the ring's cursor past
 * it. That cursor always lies after a chunk's opening packet and before its closing one. So
 * whenever the process dies, cutting that chunk back to the cursor loses and doubles nothing.
 */
#ifndef RUBATO_DRAIN_STREAM_H
#define RUBATO_DRAIN_STREAM_H

#include <pthread.h>

#include "consumer/format/writer.h"
#include "consumer/store/drain/ring.h"

struct stream {
	const struct ring *ring;
	pthread_mutex_t lock;
	struct writer writer; /* has no sink before the first, after the last, or if it was lost */
	struct rubato_packet_header opening; /* of the writer's chunk */
	struct sink *next; /* where it goes on after `edge` */
	struct rubato_packet_header edge;
	u64 counted; /* `unstored` has all that is missing before this many events */
	/* These two need no lock. */
	_Atomic u64 busy_since; /* CLOCK_MONOTONIC_COARSE, while in a sink; else 0 */
	_Atomic u64 unstored; /* events that the ring took and no sink holds */
};

/* Stores every sealed packet, moving on if it is due. Returns how many were waiting. */
int stream_flush(struct stream *stream, struct error *error);

/* Cuts the ring now. What follows the cut goes to `sink`; so does all, if that is its first. */
int stream_move(struct stream *stream, struct sink *sink, struct error *error);

/* Gives up the present sink, and goes on in this one with the first packet not yet stored. */
int stream_restart(struct stream *stream, struct sink *sink, struct error *error);

/* Carries on from the cursor of an earlier process. */
int stream_resume(struct stream *stream, struct sink *sink, u64 offset, struct error *error);

/* Once the trace has stopped. Whatever cannot be stored now is counted. */
int stream_end(struct stream *stream, struct error *error);

#endif
