/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/*
 * A ring of sub-buffers that one CPU writes, from any context, while any CPU reads.
 *
 * Positions
 *
 * Three byte positions run through the ring and wrap at 2^32, a multiple of its size:
 *
 *	released <= committed <= head
 *
 * Writers have reserved up to head. Everything below committed is complete, and every reader,
 * a crash dump's too, stops there. Below released the sub-buffers are free again; a ring that
 * overwrites heeds it only while pinned. A record never reaches the end of its sub-buffer, so a
 * position on a boundary means that no packet is open. Packet N starts at (N - 1) * subbuf_size.
 *
 * Writers
 *
 * A writer reads head, then the counter, decides what to write, and moves head with one CPU-local
 * compare-and-swap. A writer that interrupts it and writes makes that fail, so records are in
 * counter order and no decision outlives the state that it was based on.
 *
 * Writers nest like the interrupts that they run in. One that moves head away from committed is
 * the outermost, and OWNS the ring until the two are equal again. Only the owner publishes,
 * seals packets and touches the caches, so none of that needs an atomic operation. The fast path
 * therefore has no nesting count: it expects head to equal committed, and fails if it does not.
 *
 * A NESTED writer trusts no cache. It writes its own anchor, task and context, counts its event
 * in its sub-buffer's word of `nested`, and leaves. When the owner finds that head has moved on
 * it adds up those counts, forgets the caches and publishes for everybody.
 *
 * Counters
 *
 * The host gives a COUNT, and the last anchor's offset makes that a counter value. The fast path
 * reads the host's STEADY count inline. Any other may be narrow, be reset or step back, so each
 * value is worked out from the one before, in `extended`, and replaces it by a second local
 * compare-and-swap. That comes before head moves, so a nested writer never gets a lower value.
 * It also fails if an interrupt has got a higher one, so head may be read after such a count.
 *
 * An owner that finds a sighting due (see sighting.h) first writes and commits that, as a record
 * of its own. Its event then takes the sighting's counter value, and expects head to be just past
 * the sighting. If a writer has come in between it is not, and the event starts again.
 *
 * Packets
 *
 * Whoever moves head off a boundary OPENS a packet and writes the first half of its header.
 * Whoever moves head to the next boundary CLOSES it, and writes its size and end anchor. These
 * may be two writers, and the closer may be the first to store. The owner SEALS it with its counts
 * just before committed passes its end.
 *
 * No writer waits. If the next sub-buffer is still a reader's, or holds uncommitted records, the
 * event is dropped and counted.
 *
 * Readers
 *
 * A reader of a discarding ring has the sealed packets to itself until it releases them. One of
 * an overwriting ring copies a packet and then looks at head: a writer moves head before it
 * stores anything, so a copy that head has not lapped is sound.
 *
 * Hosts
 *
 * The host, which is the module or a test, defines the rubato_host_*() functions declared in
 * ring_write.h and includes ring.c and ring_read.c in one of its files. It keeps a writer on its
 * CPU.
 */
#ifndef RUBATO_COMMON_RING_H
#define RUBATO_COMMON_RING_H

#include "common/packet.h"
#include "common/sighting.h"
#include "common/sync.h"

/* All that it takes to read a ring which has stopped dead. The same on every architecture. */
struct rubato_ring_state {
	u32 head;
	u32 committed;
	u32 released;
	u32 size;
	u32 subbuf_size;
	u32 overwrites;
	u64 written; /* events below committed, and the owner's own */
	u64 lost;
	u64 sealed; /* sequence number of the last sealed packet */
	u64 sealed_written; /* that packet's counts */
	u64 sealed_lost;
};

static_assert(sizeof(struct rubato_ring_state) == 64, "read from crash dumps");

/* An anchor, with what the host needs to tell whether later events may rely on it. */
struct rubato_reading {
	u64 offset; /* added to a count */
	u32 generation; /* the host's */
	u32 epoch; /* the host's */
	u32 breaks; /* the host's */
	u32 spacing; /* of sightings, in counts; 0 for none */
	u64 lifetime; /* in counts; with 0 it serves one event only */
	struct rubato_anchor anchor;
};

#define RUBATO_NAMED_TASKS 256
#define RUBATO_NAMED_CGROUPS 16

struct rubato_ring {
	struct rubato_ring_state state;
	u8 *data;
	u32 mask;

	/* The owner's caches. A stale one only ever causes a redundant record. */
	u32 end; /* of the open packet */
	unsigned long origin; /* plus a position in that packet, is its address */
	u64 base; /* counter values from here, and below `until`, need no record before them */
	u64 until;
	u64 base_count; /* the same for steady counts: from here, so many */
	u64 span;
	u64 task; /* key of the task that the packet's context is set to */
	u64 salt; /* changing it empties `named` */
	struct rubato_reading last; /* that the owner stored */
	u64 anchored; /* state.written when it did */
	struct rubato_pace pace;

	u64 extended; /* the last counter value, of an anchor or from a count that is not steady */
	u64 count_mask; /* the bits that a count has */
	bool has_tasks;
	bool pinned; /* an overwriting ring stops at `released` for now */
	u32 *nested;
	struct rubato_anchor cut; /* the latest that rubato_ring_cut() handed out */
	struct rubato_packet_header blank;
	u64 named[RUBATO_NAMED_TASKS]; /* by tid: key + salt if this packet has named the task */
	u64 named_cgroups[RUBATO_NAMED_CGROUPS]; /* by id, in the same way */
};

struct rubato_ring_config {
	u8 *data;
	u32 *nested; /* a zeroed word for each sub-buffer */
	u32 subbuf_size; /* both are powers of two, and their product is at most 2^30 */
	u32 subbuf_count;
	bool overwrites;
	const u8 *uuid;
	enum rubato_channel channel;
	u32 cpu;
	u32 count_bits;
};

/* What a reader may know. */
struct rubato_ring_view {
	u64 intact; /* the first packet that no writer has come round to, released or not */
	u64 oldest;
	u64 sealed;
	u32 open_size;
};

void rubato_ring_init(struct rubato_ring *ring, const struct rubato_ring_config *config);

/* From any CPU. A reader of an overwriting ring calls it again after copying. */
void rubato_ring_view(const struct rubato_ring *ring, struct rubato_ring_view *view);

/* From any CPU, one caller at a time. Frees the packets up to `sequence`, or gives -ERANGE. */
int rubato_ring_release(struct rubato_ring *ring, u64 sequence);

/*
 * From any CPU. Makes an overwriting ring drop events rather than overwrite the last `keep` sealed
 * packets. A writer that has just been let into the next sub-buffer goes on, so leave two spare.
 */
void rubato_ring_pin(struct rubato_ring *ring, u32 keep);
void rubato_ring_unpin(struct rubato_ring *ring);

/*
 * On the ring's CPU, one caller at a time. See RUBATO_IOC_RING_CUT. Gives -EAGAIN if it has
 * interrupted a writer.
 */
int rubato_ring_cut(struct rubato_ring *ring, bool close, struct rubato_packet_header *edge,
		    struct rubato_packet_header *partial);

/* On the ring's CPU. Ends the run of events since the last anchor, if any, with another. */
void rubato_ring_anchor(struct rubato_ring *ring);

/* On the ring's CPU. Counts events that could not be written. */
void rubato_ring_drop(struct rubato_ring *ring, u64 count);

#endif
