// SPDX-License-Identifier: MIT
/*
 * Reads a ring that stopped at any instruction. Everything below `committed` that `head` has not
 * lapped is whole, released packets too: their copy in a file may have died in the page cache.
 * The packet that was open lacks its counts and its end anchor, which are worked out here.
 */
#include "consumer/store/recover/salvage.h"

#include <sys/param.h>

#include "consumer/format/writer.h"
#include "consumer/read/timing/segment.h"
#include "consumer/read/trace/packet.h"

#define HEADER_SIZE sizeof(struct rubato_packet_header)

struct salvage {
	const struct stopped_ring *ring;
	struct rubato_ring_state state;
	u64 sealed; /* the last packet wholly below `committed` */
	struct rubato_packet_header *packet; /* room for a sub-buffer */
	struct rubato_packet_header last; /* stored; until then, what an empty stream states */
	struct writer writer;
	struct recovery_counts counts;
};

static void cleanup_salvage(struct salvage *salvage)
{
	free(salvage->packet);
}

bool salvage_geometry_is_possible(u64 size, u32 subbuf_size)
{
	return size <= RUBATO_RING_MAX && powerof2(size) && powerof2(subbuf_size) &&
	       subbuf_size >= RUBATO_SUBBUF_MIN &&
	       subbuf_size <= MIN(RUBATO_SUBBUF_MAX, size / 2) &&
	       (u32)size / subbuf_size <= RUBATO_SUBBUFS_MAX;
}

static int open_ring(struct salvage *salvage)
{
	const struct rubato_ring_state *state = &salvage->state;
	int ret = salvage->ring->read_state(salvage->ring, &salvage->state);
	s32 ahead;

	if (ret)
		return ret;
	if (state->size != salvage->ring->size ||
	    !salvage_geometry_is_possible(state->size, state->subbuf_size))
		return -EBADMSG;

	/* The owner may have stopped between sealing and publishing. */
	ahead = state->committed - state->sealed * state->subbuf_size;
	salvage->sealed = state->sealed + (ahead >> __builtin_ctz(state->subbuf_size));
	if (salvage->sealed > state->sealed + 1 || salvage->sealed >= 1ULL << 62)
		return -EBADMSG;
	salvage->packet = malloc(state->subbuf_size);
	return salvage->packet ? 0 : -ENOMEM;
}

static u32 start_of(const struct salvage *salvage, u64 sequence)
{
	return (sequence - 1) * salvage->state.subbuf_size;
}

/* It asks anew each time, because the kernel may be a running one. */
static bool is_lapped(const struct salvage *salvage, u64 sequence)
{
	struct rubato_ring_state now;

	if (salvage->ring->read_state(salvage->ring, &now))
		now = salvage->state;
	return now.head - start_of(salvage, sequence) > salvage->state.size;
}

static int read_packet(const struct salvage *salvage, u64 sequence, u32 size)
{
	const struct rubato_packet_header *header = salvage->packet, *own = &salvage->last;
	u32 offset = start_of(salvage, sequence) % salvage->state.size;
	int ret = salvage->ring->read(salvage->ring, offset, salvage->packet, size);

	if (ret)
		return ret;
	return memcmp(header, own, offsetof(struct rubato_packet_header, flags)) ||
			       header->cpu != own->cpu ?
		       -EBADMSG :
		       0;
}

/* What a packet's records say of themselves. */
struct contents {
	u32 events;
	u64 counter; /* the last */
	struct rubato_anchor anchor; /* the same */
};

static int walk_records(const struct recording *recording,
			const struct rubato_packet_header *header, u32 size,
			struct contents *contents)
{
	const u8 *at = (const u8 *)(header + 1), *end = (const u8 *)header + size;

	*contents = (struct contents){ .counter = header->begin.counter, .anchor = header->begin };
	while (at < end) {
		u64 counter = contents->counter;
		struct record record;
		long length = record_parse(recording, at, end, &counter, &record);

		if (length <= 0 || counter < contents->counter)
			return -EBADMSG;
		contents->counter = counter;
		contents->events += record.id >= RUBATO_ID_FIRST_EVENT;
		if (record.id == RUBATO_ID_ANCHOR) {
			contents->anchor.counter = counter;
			memcpy((u8 *)&contents->anchor + sizeof(counter), record.payload,
			       sizeof(contents->anchor) - sizeof(counter));
		}
		at += length;
	}
	return 0;
}

int salvage_count_events(const struct recording *recording,
			 const struct rubato_packet_header *packet, u32 size)
{
	struct contents contents;

	if (size < HEADER_SIZE || walk_records(recording, packet, size, &contents))
		return -EBADMSG;
	return contents.events;
}

/* In memory only the header has a checksum, so the records have to bear it out. */
static int read_sealed(const struct salvage *salvage, u64 sequence)
{
	const struct rubato_packet_header *header = salvage->packet;
	int ret = read_packet(salvage, sequence, HEADER_SIZE);
	u32 size = ret ? 0 : rubato_packet_size(header);
	struct contents contents;

	if (ret || header->sequence != sequence ||
	    header->checksum != rubato_packet_checksum(header) || size < HEADER_SIZE ||
	    size > salvage->state.subbuf_size)
		return -EBADMSG;
	ret = salvage->ring->read(salvage->ring,
				  start_of(salvage, sequence) % salvage->state.size + HEADER_SIZE,
				  salvage->packet + 1, size - HEADER_SIZE);
	if (ret)
		return ret;
	if (walk_records(salvage->ring->recording, header, size, &contents) ||
	    contents.events != header->events || contents.counter > header->end.counter)
		return -EBADMSG;
	return 0;
}

/*
 * Nobody read the clock after the last record. The end anchor therefore vouches for no time, and
 * readers run forward from the anchor before it, with the error bound that that deserves.
 */
static struct rubato_anchor run_forward(const struct salvage *salvage, struct rubato_anchor anchor,
					u64 counter)
{
	const struct schema *schema = salvage->ring->recording->schema;
	struct rubato_segment segment;
	u64 elapsed;

	rubato_segment_init(&segment, &schema_description(schema)->counter, &anchor, 1, 0);
	elapsed = rubato_segment_time(&segment, counter) - anchor.boot_ns;
	anchor.counter = counter;
	anchor.boot_ns += elapsed;
	anchor.raw_ns += elapsed;
	anchor.uncertainty_ns = RUBATO_UNCERTAINTY_UNKNOWN;
	anchor.flags &= RUBATO_ANCHOR_MEASURED;
	return anchor;
}

static int read_open(const struct salvage *salvage, u64 sequence)
{
	struct rubato_packet_header *header = salvage->packet;
	const struct rubato_packet_header *last = &salvage->last;
	u32 size = salvage->state.committed % salvage->state.subbuf_size;
	bool follows = last->sequence == sequence - 1;
	struct contents contents;

	if (size < HEADER_SIZE || read_packet(salvage, sequence, size) ||
	    walk_records(salvage->ring->recording, header, size, &contents))
		return -EBADMSG;
	header->events = contents.events;
	header->end = run_forward(salvage, contents.anchor, contents.counter);
	rubato_packet_set_size(header, size);
	header->flags = RUBATO_PACKET_PARTIAL;
	header->sequence = sequence;
	header->lost = MAX(header->lost, last->lost);
	header->written = (follows ? last->written : salvage->state.sealed_written) +
			  header->events;
	header->checksum = rubato_packet_checksum(header);
	return 0;
}

static int open_stream(struct salvage *salvage, struct rubato_packet_header opening,
		       struct error *error)
{
	u16 flags = 0;

	/* Otherwise what came before, with its losses, is in the trace's own output. */
	if (salvage->state.overwrites) {
		flags = RUBATO_PACKET_OVERWRITTEN;
		opening.lost = 0;
	}
	salvage->counts.earlier = opening.written;
	return writer_begin(&salvage->writer, &opening, flags, error);
}

static int store_packet(struct salvage *salvage, struct error *error)
{
	int ret = 0;

	if (!salvage->writer.stream.offset)
		ret = open_stream(salvage, edge_before(salvage->packet), error);
	if (ret)
		return ret;
	salvage->last = *salvage->packet;
	salvage->counts.events += salvage->last.events;
	return writer_put(&salvage->writer, salvage->packet, error);
}

/* Its counts show a reader the events that are missing at the end. */
static int close_stream(struct salvage *salvage, u64 sequence, struct error *error)
{
	struct rubato_packet_header closing = edge_after(&salvage->last);
	int ret = salvage->writer.stream.offset ? 0 : open_stream(salvage, salvage->last, error);

	if (closing.sequence != sequence)
		closing.written = MAX(closing.written, salvage->state.written);
	closing.sequence = sequence;
	closing.lost = MAX(closing.lost, salvage->state.lost);
	salvage->counts.lost = closing.lost;
	if (ret)
		return ret;
	return writer_put_edge(&salvage->writer, &closing, RUBATO_PACKET_CLOSING, error);
}

static int store_packets(struct salvage *salvage, struct error *error)
{
	const struct rubato_ring_state *state = &salvage->state;
	u64 newest = salvage->sealed + !!(state->committed % state->subbuf_size);
	u64 first = newest - MIN(newest, state->size / state->subbuf_size) + 1;

	for (u64 sequence = first; sequence <= newest; sequence++) {
		int ret = sequence > salvage->sealed ? read_open(salvage, sequence) :
						       read_sealed(salvage, sequence);

		if (is_lapped(salvage, sequence))
			continue;
		if (ret)
			salvage->counts.damaged_packets++;
		else if ((ret = store_packet(salvage, error)))
			return ret;
	}
	return close_stream(salvage, newest, error);
}

static struct rubato_packet_header blank_packet(const struct stopped_ring *ring)
{
	const struct schema_description *trace = schema_description(ring->recording->schema);
	struct rubato_packet_header blank = edge_at_start(trace, ring->channel, ring->cpu);

	blank.begin.uncertainty_ns = RUBATO_UNCERTAINTY_UNKNOWN;
	blank.end = blank.begin;
	return blank;
}

int salvage_ring(const struct stopped_ring *ring, struct sink *sink, struct recovery_counts *counts,
		 struct error *error)
{
	CLEANUP(salvage) struct salvage salvage = { .ring = ring, .last = blank_packet(ring) };
	int ret = open_ring(&salvage);

	if (ret == -ENOMEM)
		return error_no_memory(error);
	if (ret) {
		counts->damaged_rings++;
		return 0;
	}
	writer_init(&salvage.writer, sink, ring->channel, ring->cpu);
	ret = store_packets(&salvage, error);
	counts->damaged_packets += salvage.counts.damaged_packets;
	if (ring->channel == RUBATO_CHANNEL_EVENTS) {
		counts->events += salvage.counts.events;
		counts->earlier += salvage.counts.earlier;
		counts->lost += salvage.counts.lost;
	}
	return ret;
}
