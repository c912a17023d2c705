/* SPDX-License-Identifier: MIT */
/* One stream in one sink: an opening packet, packets with records, and a closing one. */
#ifndef RUBATO_FORMAT_WRITER_H
#define RUBATO_FORMAT_WRITER_H

#include "consumer/format/edge.h"
#include "consumer/format/sink.h"

struct writer {
	struct sink *sink;
	struct sink_stream stream;
	u64 written; /* the stream's count of events, at the end of what is stored */
	u32 last_size; /* of the last packet with records, or 0 if there is none or it is unknown */
	u32 last_events;
	bool urgent; /* its packets may go into the reserve, as empty ones always do */
};

/* Touches nothing yet. */
void writer_init(struct writer *writer, struct sink *sink, enum rubato_channel channel, u32 cpu);

/* Starts the stream with this edge as its opening packet, which may have further flags. */
int writer_begin(struct writer *writer, const struct rubato_packet_header *edge, u16 flags,
		 struct error *error);
/* Instead: cuts a stored stream back to this offset, and carries on from there. */
int writer_resume(struct writer *writer, u64 offset, struct error *error);

/* ESTALE if what was stored is gone. */
int writer_check(const struct writer *writer, struct error *error);

/* Returns how many it stored, or an error if none. */
int writer_append(struct writer *writer, const struct iovec *packets, int count,
		  struct error *error);

int writer_put(struct writer *writer, const struct rubato_packet_header *packet,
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
