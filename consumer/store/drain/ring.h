/* SPDX-License-Identifier: MIT */
/* A trace's rings, as its recorder supplies them. Any thread may look at one, cut it and copy from it. */
#ifndef RUBATO_DRAIN_RING_H
#define RUBATO_DRAIN_RING_H

#include "consumer/format/writer.h"

struct ring {
	struct ring_provider *provider;
	enum rubato_channel channel;
	u32 cpu;
	struct rubato_geometry geometry;
	bool overwrites;

	/* The provider sets these. */
	const u8 *data; /* packet N is in sub-buffer (N - 1) % subbuf_count */
	int fd; /* unless it overwrites, polls readable while a packet from `wake_at` on is sealed */
	int node; /* where its memory is */
};

/* Packets `oldest` to `sealed` can be read. */
struct ring_status {
	u64 intact; /* the first packet that is not overwritten */
	u64 oldest; /* the first that is neither released nor overwritten */
	u64 sealed; /* the last complete one; oldest - 1 if there is none */
	u64 written; /* events so far */
	u64 lost;
	u32 open_size; /* of packet sealed + 1; 0 if it has not begun */
	struct rubato_cursor cursor; /* from the last release */
};

/* A line through a ring at one moment. */
struct ring_cut {
	struct rubato_packet_header edge; /* has the sequence number of the last packet before it */
	struct rubato_packet_header partial; /* the header of a packet that stays open; or zeroes */
};

/* The recorder's side of the functions below. Each returns a negative errno on failure. */
struct ring_provider {
	int (*open)(struct ring *ring); /* ENOENT: the trace has no such ring */
	void (*close)(struct ring *ring);
	int (*status)(const struct ring *ring, struct ring_status *status);
	int (*cut)(const struct ring *ring, bool close, struct ring_cut *cut);
	int (*release)(const struct ring *ring, u64 sequence, u64 wake_at,
		       struct rubato_cursor cursor);
	/* Writes each CPU's frequency, the wall clock and the pause state into the frequency channel. */
	void (*restate)(struct ring_provider *provider);
	/* If events reach the rings with a delay: brings them in, as a cut does. Else NULL. */
	void (*catch_up)(struct ring_provider *provider);
};

/*
 * At first the frequency channel's come first, and within a channel they are by CPU. Those of CPUs
 * that are plugged in later follow. A ring keeps its place, so other threads need no lock.
 */
struct ring_set {
	struct ring_provider *provider;
	bool flight_recorder;
	_Atomic size_t count;
	size_t capacity;
	struct ring *rings;
};

/* `cpus` is the highest possible CPU number, plus one. Close the set even if this fails. */
int ring_set_open(struct ring_set *set, struct ring_provider *provider,
		  const struct rubato_trace_description *trace, u32 cpus, struct error *error);
/* Adds the rings that the recorder has made since. */
int ring_set_extend(struct ring_set *set, const struct rubato_trace_description *trace,
		    struct error *error);
/* Adds the graph channel, whose rings have a provider of their own. */
int ring_set_add_graph(struct ring_set *set, struct ring_provider *provider,
		       const struct rubato_trace_description *trace, struct error *error);
void ring_set_close(struct ring_set *set);

/* After this, the status of each ring has all that has happened until now. */
static inline void ring_set_catch_up(const struct ring_set *set)
{
	if (set->provider->catch_up)
		set->provider->catch_up(set->provider);
}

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

int ring_status(const struct ring *ring, struct ring_status *status, struct error *error);
/* With `close`, it seals the open packet. */
int ring_cut(const struct ring *ring, bool close, struct ring_cut *cut, struct error *error);
/* Gives back the packets up to `sequence`, and stores the cursor. `wake_at` 0 means the next. */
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
