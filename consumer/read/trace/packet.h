/* SPDX-License-Identifier: MIT */
/*
 * Walks the records of one packet. A packet larger than the window is read piece by piece, so
 * memory depends on neither the size of sub-buffers nor, much, the number of CPUs.
 */
#ifndef RUBATO_TRACE_PACKET_H
#define RUBATO_TRACE_PACKET_H

#include "consumer/read/timing/segment.h"
#include "consumer/read/trace/trace.h"

struct record {
	const struct record_type *type;
	const u8 *payload;
	u32 id;
	u32 size; /* of the payload */
	u32 attached_size; /* of the attached records, which follow the payload */
};

struct late_paths;

/* Starts zeroed but for the first three. */
struct packet_cursor {
	const struct rubato_trace *trace;
	const struct trace_stream *stream;
	size_t window_limit; /* passed only for a record that would not fit */

	const struct packet_entry *entry;
	struct rubato_packet_header header;
	struct rubato_anchor *anchors; /* all of the packet's, begin and end included */
	size_t anchor_count;
	size_t borrowed; /* the last so many are the next packet's */
	size_t anchor_capacity;
	struct rubato_sighting *sightings;
	size_t sighting_count;
	const char *fault; /* why the packet is unsound */

	u8 *window;
	size_t window_size;
	u32 window_offset; /* in the packet */
	const u8 *at;
	const u8 *end;
	u64 counter; /* of the last record */
};

/*
 * Checks the whole packet, gathers its anchors and stands before its first record. It adds late
 * paths to `late`, if given. EBADMSG: the packet is unsound, and `fault` says why.
 */
int packet_load(struct packet_cursor *cursor, const struct packet_entry *entry,
		struct late_paths *late);
void packet_release(struct packet_cursor *cursor);
/* Sets up for the records after this anchor of the loaded packet, for as long as that is loaded. */
void packet_segment(const struct packet_cursor *cursor, size_t anchor,
		    struct rubato_segment *segment);

/* The size of the record at `at`, or 0 if it passes `end`, or -EBADMSG for an unknown id. */
long record_parse(const struct recording *recording, const u8 *at, const u8 *end, u64 *counter,
		  struct record *record);
int packet_next_slow(struct packet_cursor *cursor, struct record *record);

static inline u32 record_word(const u8 *at)
{
	u32 word;

	memcpy(&word, at, sizeof(word));
	return word;
}

static inline bool record_is_attached(u32 id)
{
	return id - RUBATO_ID_FIRST_ATTACHED < RUBATO_ID_FIRST_EVENT - RUBATO_ID_FIRST_ATTACHED;
}

static inline u64 record_counter(u64 previous, u32 word)
{
	return previous + (((word >> RUBATO_ID_BITS) - previous) & (RUBATO_STAMP_RANGE - 1));
}

/* A copy of what walking needs, which a loop can keep in registers. */
struct packet_walk {
	const struct record_type *types;
	u32 id_limit;
	u8 channel_bit;
	const u8 *at;
	const u8 *end;
	u64 counter;
};

static inline struct packet_walk packet_walk_from(const struct packet_cursor *cursor)
{
	const struct recording *recording = cursor->stream->recording;

	return (struct packet_walk){
		.types = recording->types,
		.id_limit = recording->id_limit < RUBATO_ID_WIDE ? recording->id_limit :
								   RUBATO_ID_WIDE,
		.channel_bit = 1 << cursor->stream->channel,
		.at = cursor->at,
		.end = cursor->end,
		.counter = cursor->counter,
	};
}

static inline void packet_walk_end(struct packet_cursor *cursor, const struct packet_walk *walk)
{
	cursor->at = walk->at;
	cursor->counter = walk->counter;
}

/*
 * Most records have a short header and a fixed size, and so has the one that follows. It takes the
 * next if that is so, and else leaves it to packet_next_slow().
 */
static inline bool packet_walk_next(struct packet_walk *walk, struct record *record)
{
	size_t room = walk->end - walk->at;
	const struct record_type *type;
	u32 word, id, next;

	if (unlikely(room < RUBATO_SHORT_HEADER))
		return false;
	word = record_word(walk->at);
	id = word & RUBATO_ID_WIDE;
	if (unlikely(id >= walk->id_limit))
		return false;
	type = &walk->types[id];
	if (unlikely(!(type->channels & walk->channel_bit) || type->varies ||
		     room < type->size + 2 * (size_t)RUBATO_SHORT_HEADER))
		return false;
	next = record_word(walk->at + RUBATO_SHORT_HEADER + type->size) & RUBATO_ID_WIDE;
	if (unlikely(record_is_attached(next) || next == RUBATO_ID_WIDE))
		return false;
	*record = (struct record){ type, walk->at + RUBATO_SHORT_HEADER, id, type->size };
	walk->at += RUBATO_SHORT_HEADER + type->size;
	walk->counter = record_counter(walk->counter, word);
	return true;
}

/* Returns 1 with the next record, valid until the next call, or 0 at the end, or as above. */
static inline int packet_next(struct packet_cursor *cursor, struct record *record)
{
	struct packet_walk walk = packet_walk_from(cursor);

	if (unlikely(!packet_walk_next(&walk, record)))
		return packet_next_slow(cursor, record);
	packet_walk_end(cursor, &walk);
	return 1;
}

#endif
