/* SPDX-License-Identifier: MIT */
/* A trace's rings, mapped. Any thread may look at one, cut it and copy from it. */
#ifndef RUBATO_DRAIN_RING_H
#define RUBATO_DRAIN_RING_H

#include "consumer/base/request.h"
#include "consumer/format/writer.h"

struct ring {
	int fd;
	enum rubato_channel channel;
	u32 cpu;
	int node;
	struct rubato_geometry geometry;
	bool overwrites;
	const u8 *data;
};

/*
 * At first the frequency channel's come first, and within a channel they are by CPU. Those of CPUs
 * that are plugged in later follow. A ring keeps its place, so other threads need no lock.
 */
struct ring_set {
	int module; /* borrowed */
	bool flight_recorder;
	_Atomic size_t count;
	size_t capacity;
	struct ring *rings;
};

/* `cpus` is rubato_module_info's. Close the set even if this fails. */
int ring_set_open(struct ring_set *set, int module, const struct rubato_trace_description *trace,
		  u32 cpus, struct error *error);
/* Adds the rings that the module has made since. */
int ring_set_extend(struct ring_set *set, const struct rubato_trace_description *trace,
		    struct error *error);
void ring_set_close(struct ring_set *set);

/* NULL if there is none. */
const struct ring *ring_set_find(const struct ring_set *set, enum rubato_channel channel, u32 cpu);
/* Every trace has a ring of each channel. */
const struct ring *ring_set_first(const struct ring_set *set, enum rubato_channel channel);

static inline size_t ring_size(const struct ring *ring)
{
	return (size_t)ring->geometry.subbuf_size * ring->geometry.subbuf_count;
}

static inline const struct rubato_packet_header *ring_packet(const struct ring *ring, u64 sequence)
{
	size_t index = (sequence - 1) & (ring->geometry.subbuf_count - 1);

	return (const void *)(ring->data + index * ring->geometry.subbuf_size);
}

int ring_status(const struct ring *ring, struct rubato_ring_status *status, struct error *error);
int ring_cut(const struct ring *ring, bool close, struct rubato_ring_cut *cut, struct error *error);
int ring_release(const struct ring *ring, u64 sequence, u64 wake_at, struct rubato_cursor cursor,
		 struct error *error);

/*
 * Copies a packet into room for a sub-buffer and returns its size, or -ESTALE if writers have
 * taken its place. It is a sealed one, perhaps released, or else `partial` is its header from a cut.
 */
int ring_copy(const struct ring *ring, u64 sequence, const struct rubato_packet_header *partial,
	      void *copy);

/* Stores packets from `first` to at most `last`, in one write. Returns how many. */
int ring_store(const struct ring *ring, u64 first, u64 last, struct writer *writer,
	       struct error *error);

#endif
