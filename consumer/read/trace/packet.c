// SPDX-License-Identifier: MIT
#include "consumer/read/trace/packet.h"

#include <sys/param.h>

#include "consumer/base/array.h"
#include "consumer/base/crc.h"
#include "consumer/format/schema/payload.h"
#include "consumer/format/schema/seal.h"
#include "consumer/read/trace/late_path.h"

#define HEADER_SIZE sizeof(struct rubato_packet_header)

/* Returns the size of the header, or 0 if it passes `end`. */
static u32 parse_header(const u8 *at, const u8 *end, u32 *id, u64 *counter)
{
	u32 word;

	if (end - at < RUBATO_SHORT_HEADER)
		return 0;
	word = record_word(at);
	*id = word & RUBATO_ID_WIDE;
	if (*id != RUBATO_ID_WIDE) {
		*counter = record_counter(*counter, word);
		return RUBATO_SHORT_HEADER;
	}
	if (end - at < RUBATO_WIDE_HEADER)
		return 0;
	*id = word >> RUBATO_ID_BITS;
	memcpy(counter, at + sizeof(word), sizeof(*counter));
	return RUBATO_WIDE_HEADER;
}

long record_parse(const struct recording *recording, const u8 *at, const u8 *end, u64 *counter,
		  struct record *record)
{
	u32 id, header = parse_header(at, end, &id, counter);
	const struct record_type *type;
	long size;

	if (!header)
		return 0;
	if (id >= recording->id_limit || !recording->types[id].class)
		return -EBADMSG;
	type = &recording->types[id];
	at += header;
	size = type->varies ? schema_payload_size(type->class, at, end) : (long)type->size;
	if (size < 0 || size > end - at)
		return 0;
	*record = (struct record){ type, at, id, size };
	return header + size;
}

static int refuse(struct packet_cursor *cursor, const char *fault)
{
	cursor->fault = fault;
	return -EBADMSG;
}

/* Makes the window start at this offset in the packet, and hold `size` bytes if there are so many. */
static int fill(struct packet_cursor *cursor, u32 offset, size_t size)
{
	const struct packet_entry *entry = cursor->entry;
	struct source *source = cursor->trace->sources[entry->source];
	ssize_t got;

	size = MIN(size, entry->size - offset);
	if (!cursor->window || size > cursor->window_size) {
		u8 *window = malloc(size);

		if (!window)
			return -ENOMEM;
		free(cursor->window);
		cursor->window = window;
		cursor->window_size = size;
	}
	cursor->at = cursor->end = cursor->window;
	cursor->window_offset = offset;
	got = source->ops->read(source, &source->streams[entry->source_stream],
				entry->offset + offset, cursor->window, size);
	if (got == -EBADMSG)
		return refuse(cursor, "a block has a wrong checksum");
	if (got == -ENOTSUP)
		return refuse(cursor, "it is compressed, and this Rubato was built without zstd");
	if (got != (ssize_t)size)
		return refuse(cursor, got < 0 ? strerror(-got) : "a packet is cut short");
	cursor->end += size;
	return 0;
}

/* Like record_parse(), with the attached records. `last`: the window reaches the packet's end. */
static long parse_with_attached(struct packet_cursor *cursor, bool last, struct record *record)
{
	const struct recording *recording = cursor->stream->recording;
	u64 counter = cursor->counter, ignored = 0;
	long size = record_parse(recording, cursor->at, cursor->end, &counter, record);

	if (size <= 0)
		return size;
	if (!(record->type->channels >> cursor->stream->channel & 1))
		return -EBADMSG;
	for (;;) {
		struct record attached;
		long more;
		u32 id;

		if (!parse_header(cursor->at + size, cursor->end, &id, &ignored)) {
			if (!last)
				return 0;
			break;
		}
		if (!record_is_attached(id))
			break;
		more = record_parse(recording, cursor->at + size, cursor->end, &ignored, &attached);
		if (more <= 0)
			return more;
		record->attached_size += more;
		size += more;
	}
	cursor->counter = counter;
	return size;
}

int packet_next_slow(struct packet_cursor *cursor, struct record *record)
{
	for (;;) {
		size_t held = cursor->end - cursor->at;
		u32 offset = cursor->window_offset + (cursor->at - cursor->window);
		bool last = offset + held == cursor->entry->size;
		long size;
		int ret;

		if (last && !held)
			return 0;
		size = parse_with_attached(cursor, last, record);
		if (size > 0) {
			cursor->at += size;
			return 1;
		}
		if (size < 0)
			return refuse(cursor, "a record has an unknown id");
		if (last)
			return refuse(cursor, "a record passes the end of its packet");
		ret = fill(cursor, offset, MAX(cursor->window_limit, 2 * held));
		if (ret)
			return ret;
	}
}

static int add_anchor(struct packet_cursor *cursor, const struct rubato_anchor *anchor)
{
	if (cursor->anchor_count == cursor->anchor_capacity) {
		size_t capacity = cursor->anchor_capacity * 2 ?: 16;
		void *anchors = reallocarray(cursor->anchors, capacity, sizeof(*anchor));

		if (!anchors)
			return -ENOMEM;
		cursor->anchors = anchors;
		cursor->anchor_capacity = capacity;
	}
	cursor->anchors[cursor->anchor_count++] = *anchor;
	return 0;
}

static int add_sighting(struct packet_cursor *cursor, const struct rubato_sighting_record *record)
{
	size_t anchor = cursor->anchor_count - 1;

	if (array_grow(&cursor->sightings, cursor->sighting_count, sizeof(*cursor->sightings)))
		return -ENOMEM;
	cursor->sightings[cursor->sighting_count++] = (struct rubato_sighting){
		.counter = cursor->counter,
		.anchor = anchor,
		.since = (s32)(record->raw_ns - (u32)cursor->anchors[anchor].raw_ns),
		.uncertainty = record->uncertainty_ns,
	};
	return 0;
}

static int note_bookkeeping(struct packet_cursor *cursor, const struct record *record,
			    struct late_paths *late)
{
	struct rubato_anchor anchor = { .counter = cursor->counter };

	if (record->id == RUBATO_ID_LATE_PATH && late)
		late_paths_add(late, cursor->stream->recording, record->payload);
	if (record->id == RUBATO_ID_SIGHTING)
		return add_sighting(cursor, (const void *)record->payload);
	if (record->id != RUBATO_ID_ANCHOR)
		return 0;
	memcpy((u8 *)&anchor + sizeof(anchor.counter), record->payload,
	       sizeof(anchor) - sizeof(anchor.counter));
	return add_anchor(cursor, &anchor);
}

/* Passes over the usual events that come next, and returns how many. */
static __attribute__((noinline)) u32 pass_events(struct packet_cursor *cursor)
{
	struct packet_walk walk = packet_walk_from(cursor), next = walk;
	struct record record;
	u32 events = 0;

	while (packet_walk_next(&next, &record) && record.id >= RUBATO_ID_FIRST_EVENT &&
	       next.counter >= walk.counter) {
		walk = next;
		events++;
	}
	packet_walk_end(cursor, &walk);
	return events;
}

static int check_records(struct packet_cursor *cursor, struct late_paths *late)
{
	u64 previous = cursor->counter;
	struct record record;
	u32 events = 0;
	int ret;

	while ((ret = packet_next(cursor, &record)) > 0) {
		if (unlikely(cursor->counter < previous))
			return refuse(cursor, "a packet's counter runs backward");
		if (likely(record.id >= RUBATO_ID_FIRST_EVENT))
			events += 1 + pass_events(cursor);
		else if ((ret = note_bookkeeping(cursor, &record, late)))
			return ret;
		previous = cursor->counter;
	}
	if (ret)
		return ret;
	if (events != cursor->header.events)
		return refuse(cursor, "a packet does not hold the events that it counts");
	if (previous > cursor->header.end.counter)
		return refuse(cursor, "a packet's records pass its end anchor");
	return 0;
}

/* Before any record is believed. */
static int check_seal(struct packet_cursor *cursor)
{
	size_t size = cursor->entry->size - HEADER_SIZE;
	int ret = 0;

	if (!packet_is_sealed(&cursor->header))
		return 0;
	if (cursor->end - cursor->at < size)
		ret = trace_check_packet(cursor->trace, cursor->entry, &cursor->header);
	else if (crc32c(cursor->at, size) != packet_records_sum(&cursor->header))
		ret = -EBADMSG;
	unseal_packet(&cursor->header);
	if (!ret || ret == -ENOMEM)
		return ret;
	return refuse(cursor, ret == -EBADMSG ? PACKET_WRONG_SUM : strerror(-ret));
}

/* Reads the header, and stands before the first record. */
static int open_packet(struct packet_cursor *cursor, const struct packet_entry *entry)
{
	int ret;

	cursor->entry = entry;
	cursor->anchor_count = cursor->borrowed = cursor->sighting_count = 0;
	ret = fill(cursor, 0, MAX(cursor->window_limit, HEADER_SIZE));
	if (ret)
		return ret;
	memcpy(&cursor->header, cursor->window, HEADER_SIZE);
	if (packet_header_fault(&cursor->header, cursor->stream) ||
	    cursor->header.sequence != entry->sequence)
		return refuse(cursor, "a packet has changed since the trace was opened");
	cursor->at += HEADER_SIZE;
	ret = check_seal(cursor);
	if (ret)
		return ret;
	cursor->counter = cursor->header.begin.counter;
	return add_anchor(cursor, &cursor->header.begin);
}

/* If the packet ends between a change of frequency and its report, the next one has the report. */
static int borrow_anchors(struct packet_cursor *cursor)
{
	const struct trace_stream *stream = cursor->stream;
	const struct packet_entry *entry = cursor->entry + 1,
				  *end = stream->packets + stream->count;
	struct packet_cursor next = { cursor->trace, stream, cursor->window_limit };
	struct record record;
	int ret;

	if (!rubato_anchors_await_report(schema_counter(stream->recording->schema, stream->channel),
					 cursor->anchors, cursor->anchor_count))
		return 0;
	while (entry < end && packet_is_empty(entry))
		entry++;
	if (entry == end || entry->sequence != cursor->entry->sequence + 1)
		return 0;
	ret = open_packet(&next, entry);
	while (!ret && next.anchor_count < RUBATO_SEGMENT_LOOKAHEAD &&
	       packet_next(&next, &record) > 0)
		ret = note_bookkeeping(&next, &record, NULL);
	for (; !ret && cursor->borrowed < next.anchor_count; cursor->borrowed++)
		ret = add_anchor(cursor, &next.anchors[cursor->borrowed]);
	packet_release(&next);
	/* Damage is reported when that packet's turn comes. */
	return ret == -EBADMSG ? 0 : ret;
}

int packet_load(struct packet_cursor *cursor, const struct packet_entry *entry,
		struct late_paths *late)
{
	int ret = open_packet(cursor, entry);

	ret = ret ?: check_records(cursor, late);
	ret = ret ?: add_anchor(cursor, &cursor->header.end);
	ret = ret ?: borrow_anchors(cursor);
	if (ret)
		return ret;
	cursor->counter = cursor->header.begin.counter;
	if (cursor->window_offset)
		return fill(cursor, HEADER_SIZE, cursor->window_limit);
	cursor->at = cursor->window + HEADER_SIZE;
	return 0;
}

void packet_release(struct packet_cursor *cursor)
{
	free(cursor->window);
	free(cursor->anchors);
	free(cursor->sightings);
	*cursor = (struct packet_cursor){ cursor->trace, cursor->stream, cursor->window_limit };
}

void packet_segment(const struct packet_cursor *cursor, size_t anchor,
		    struct rubato_segment *segment)
{
	rubato_segment_init(
		segment, schema_counter(cursor->stream->recording->schema, cursor->stream->channel),
		cursor->anchors, cursor->anchor_count, anchor);
	rubato_segment_use_sightings(segment, cursor->sightings, cursor->sighting_count, anchor);
}
