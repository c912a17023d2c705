/* SPDX-License-Identifier: MIT */
/* One stream in one sink: an opening packet, the ring's packets, and a closing one. */
#ifndef RUBATO_FORMAT_WRITER_H
#define RUBATO_FORMAT_WRITER_H

#include "consumer/format/sink.h"
#include "consumer/store/drain/ring.h"

struct writer {
	struct sink *sink;
	struct sink_stream stream;
	u64 written; /* the ring's count of events, at the end of what is stored */
	u32 last_size; /* of the last packet with records, or 0 if there is none or it is unknown */
	u32 last_events;
	bool urgent; /* its packets may go into the reserve, as empty ones always do */
};

/* Touches nothing yet. `offset` is 0, or a cursor. */
void writer_init(struct writer *writer, struct sink *sink, const struct ring *ring, u64 offset);

/* Makes the stream end at the offset. */
int writer_open(struct writer *writer, struct error *error);

/* ESTALE if what was stored is gone. */
int writer_check(const struct writer *writer, struct error *error);

/* Returns how many it stored, or an error if none. */
int writer_append(struct writer *writer, const struct iovec *packets, int count,
		  struct error *error);

/* Stores an empty packet with these RUBATO_PACKET_* flags. */
int writer_put_edge(struct writer *writer, const struct rubato_packet_header *edge, u16 flags,
		    struct error *error);

/*
 * Stores the closing packet for good, on a full disk in place of the packet before it: its counts
 * are how a reader learns what is missing. Returns how many events before it were not stored.
 */
u64 writer_end(struct writer *writer, const struct rubato_packet_header *edge, struct error *error);

#endif
