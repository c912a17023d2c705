/* SPDX-License-Identifier: MIT */
/* Rewrites a packet with only some of its events, each keeping its counter, task and paths. */
#ifndef RUBATO_EXPORT_SIEVE_H
#define RUBATO_EXPORT_SIEVE_H

#include "consumer/read/item/item.h"
#include "consumer/read/trace/late_path.h"
#include "consumer/read/trace/packet.h"

/* A record that stays may need a wide header and a context where those before it have gone. */
#define SIEVE_ROOM(size) (3 * (size_t)(size))

/* Adds the tickets of the late paths that this item needs. */
void sieve_want_paths(const struct rubato_item *item, struct late_paths *wanted);

/*
 * The cursor stands before the first record. `marks` has a bit for each event, from 0, or is NULL
 * for none. The copy's size and count of events are set. Returns whether it is worth keeping.
 */
int sieve_packet(struct packet_cursor *cursor, const u8 *marks, struct late_paths *wanted,
		 struct rubato_packet_header *copy);

#endif
