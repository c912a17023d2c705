/* SPDX-License-Identifier: MIT */
/*
 * A receiver's series of chunks, and its place in each stream, by which it knows a packet that is
 * sent again. The chunks are the only record of that: a new store reads its place from them.
 *
 * The sender's empty packets only move the place. Those that are stored are made from it, so that
 * each chunk begins where the last one ended. A call that fails can be made again.
 */
#ifndef RUBATO_RECEIVE_STORE_H
#define RUBATO_RECEIVE_STORE_H

#include "consumer/format/schema/schema.h"
#include "consumer/store/sink/output.h"

struct store;

/* With no path, it stores nothing and only keeps its place. */
int store_new(const struct output_config *config, struct store **store, struct error *error);
/* Leaves an open chunk as a crash would. */
void store_free(struct store *store);

/* What follows is of this trace. It may be the one before, unless that was a snapshot. */
int store_begin(struct store *store, const struct schema_description *trace, struct error *error);

/* Into the open chunk, if any. */
int store_put(struct store *store, const struct sink_file *file, struct error *error);

/* Returns 1 if it was new, or else 0. `files` are those that a new chunk gets. */
int store_packet(struct store *store, const struct rubato_packet_header *packet,
		 const struct sink_file *files, struct error *error);

/* The sender may be gone. If it left streams open, this opens a chunk that can say so. */
int store_await_end(struct store *store, const struct sink_file *files, struct error *error);

/*
 * Finishes the open chunk, and marks the streams that the sender has not closed as cut short. With
 * `for_good`, even if its closing packets cannot be written.
 */
int store_close(struct store *store, bool for_good, struct error *error);

/* Rotates and applies retention, if it is time. `wait_ns` gets how long until it next is. */
int store_tend(struct store *store, u64 *wait_ns, struct error *error);

/* After the last chunk is closed: applies retention, and returns all that it has removed. */
struct retention_toll store_end(struct store *store);

/* Before trying again after this failure: makes room, or gives up the chunk. */
void store_mend(struct store *store, int code);

#endif
