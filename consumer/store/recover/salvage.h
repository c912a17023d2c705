/* SPDX-License-Identifier: MIT */
#ifndef RUBATO_RECOVER_SALVAGE_H
#define RUBATO_RECOVER_SALVAGE_H

#include "common/ring.h"
#include "consumer/store/recover/recovered.h"

/* How to read a ring. Its owner embeds it. */
struct stopped_ring {
	const struct recording *recording;
	u32 channel;
	u32 cpu;
	u64 size;
	int (*read_state)(const struct stopped_ring *ring, struct rubato_ring_state *state);
	/* Within one sub-buffer. */
	int (*read)(const struct stopped_ring *ring, u32 offset, void *buffer, size_t size);
};

/* Stores what one ring holds as a stream, and adds to the counts. */
int salvage_ring(const struct stopped_ring *ring, struct sink *sink, struct recovery_counts *counts,
		 struct error *error);

/* The events in the first `size` bytes of a packet, or -EBADMSG if its records do not fill them. */
int salvage_count_events(const struct recording *recording,
			 const struct rubato_packet_header *packet, u32 size);

bool salvage_geometry_is_possible(u64 size, u32 subbuf_size);

#endif
