/* SPDX-License-Identifier: MIT */
#ifndef RUBATO_DRAIN_SNAPSHOT_H
#define RUBATO_DRAIN_SNAPSHOT_H

#include "consumer/format/sink.h"
#include "consumer/store/drain/ring.h"

/* Of the events channel. */
struct snapshot_counts {
	u64 events;
	u64 unstored; /* that the sink failed to take */
};

enum snapshot_copy {
	SNAPSHOT_COPY_ALL, /* before any is stored, as far as memory allows */
	SNAPSHOT_COPY_IN_TURNS, /* one ring at a time */
	SNAPSHOT_COPY_NONE /* nothing writes to the rings, or releases from them */
};

/*
 * Stores the streams of a flight recorder, which it neither stops nor empties. It takes no lock,
 * so any thread may call it at any time.
 */
int snapshot_store(const struct ring_set *set, enum snapshot_copy copy, struct sink *sink,
		   struct snapshot_counts *counts, struct error *error);

#endif
