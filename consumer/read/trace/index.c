// SPDX-License-Identifier: MIT
/* The index of a stream's packets, built from their headers alone. */
#include <sys/param.h>

#include "consumer/format/schema/seal.h"
#include "consumer/read/trace/trace.h"

#define HEADER_SIZE sizeof(struct rubato_packet_header)
#define SEARCH_BLOCK 16384

const char *packet_header_fault(const struct rubato_packet_header *header,
				const struct trace_stream *stream)
{
	u32 size = rubato_packet_size(header);

	if (header->magic != RUBATO_PACKET_MAGIC)
		return "no packet starts there";
	if (header->checksum != rubato_packet_checksum(header))
		return "a packet's header has a wrong checksum";
	if (header->version != RUBATO_FORMAT_VERSION && !packet_is_sealed(header))
		return "a packet has another format version";
	if (memcmp(header->uuid, schema_description(stream->recording->schema)->uuid,
		   RUBATO_UUID_SIZE))
		return "a packet belongs to another trace";
	if (header->channel != stream->channel || header->cpu != stream->cpu)
		return "a packet belongs to another stream";
	if (header->packet_bits % 8 || header->content_bits != header->packet_bits ||
	    size < HEADER_SIZE || size > RUBATO_SUBBUF_MAX)
		return "a packet has an impossible size";
	if (header->events > (size - HEADER_SIZE) / RUBATO_SHORT_HEADER ||
	    header->events > header->written)
		return "a packet has an impossible count of events";
	return NULL;
}

/* The offset of the next sound header, or else the end. */
static u64 resynchronise(struct source *source, const struct source_stream *file,
			 const struct trace_stream *stream, u64 offset)
{
	const u32 magic = RUBATO_PACKET_MAGIC;
	u8 block[SEARCH_BLOCK + HEADER_SIZE];

	for (; offset < file->size; offset += SEARCH_BLOCK) {
		ssize_t got = source->ops->read(source, file, offset, block,
						MIN(sizeof(block), file->size - offset));

		if (got < 0)
			break;
		for (u8 *at = block; (at = memmem(at, block + got - at, &magic, sizeof(magic)));
		     at++) {
			if (block + got - at < HEADER_SIZE)
				break;
			if (!packet_header_fault((const struct rubato_packet_header *)at, stream))
				return offset + (at - block);
		}
	}
	return file->size;
}

static int append(struct trace_stream *stream, const struct packet_entry *packet)
{
	if (stream->count == stream->capacity) {
		size_t capacity = stream->capacity * 2 ?: 4;
		void *packets = reallocarray(stream->packets, capacity, sizeof(*packet));

		if (!packets)
			return -ENOMEM;
		stream->packets = packets;
		stream->capacity = capacity;
	}
	stream->packets[stream->count++] = *packet;
	return 0;
}

static void note_skipped(struct rubato_trace *trace, const struct source *source,
			 const struct trace_stream *stream, u64 start, u64 end, const char *fault)
{
	trace_note_damage(trace, "%s/%s_%u: skipped bytes %llu to %llu: %s", source->name,
			  source_channel_names[stream->channel], stream->cpu, start, end, fault);
}

/*
 * Dates, pauses and frequencies come from this channel, also for a reader that shows none of its
 * events and so would never tell of its damage. It is small enough to check beforehand.
 */
static void drop_damaged_history(struct rubato_trace *trace, struct trace_stream *stream,
				 const struct rubato_packet_header *header)
{
	const struct packet_entry *packet = &stream->packets[stream->count - 1];

	if (stream->channel != RUBATO_CHANNEL_FREQUENCY ||
	    trace_check_packet(trace, packet, header) != -EBADMSG)
		return;
	note_skipped(trace, trace->sources[packet->source], stream, packet->offset,
		     packet->offset + packet->size, PACKET_WRONG_SUM);
	stream->count--;
}

int index_scan(struct rubato_trace *trace, struct trace_stream *stream, u32 source_index,
	       u32 source_stream)
{
	static const char cut_short[] = "a packet is cut short";
	struct source *source = trace->sources[source_index];
	const struct source_stream *file = &source->streams[source_stream];
	u64 offset = 0, last = 0;
	bool closed = false;

	while (offset < file->size) {
		struct rubato_packet_header header;
		ssize_t got = source->ops->read(source, file, offset, &header, HEADER_SIZE);
		const char *fault = got < 0	      ? strerror(-got) :
				    got < HEADER_SIZE ? cut_short :
							packet_header_fault(&header, stream);

		if (!fault && rubato_packet_size(&header) > file->size - offset)
			fault = cut_short;
		if (fault == cut_short && trace->source_grows)
			break;
		if (fault) {
			/* If bytes went missing, the next packet starts inside the last one. */
			u64 next = resynchronise(source, file, stream, last + 1);

			if (next == offset)
				next = resynchronise(source, file, stream, offset + 1);
			note_skipped(trace, source, stream, next < offset ? last : offset, next,
				     fault);
			last = offset = next;
			closed = true;
			continue;
		}
		if (append(stream, &(struct packet_entry){
					   .offset = offset,
					   .sequence = header.sequence,
					   .time = header.begin.boot_ns,
					   .counter = header.begin.counter,
					   .end_time = header.end.boot_ns,
					   .written = header.written,
					   .lost = header.lost,
					   .size = rubato_packet_size(&header),
					   .events = header.events,
					   .source = source_index,
					   .source_stream = source_stream,
					   .flags = header.flags & 0xff,
				   }))
			return -ENOMEM;
		drop_damaged_history(trace, stream, &header);
		closed = header.flags & RUBATO_PACKET_CLOSING;
		last = offset;
		offset += rubato_packet_size(&header);
	}
	return closed;
}

#define ORDER(a, b)                                \
	do {                                       \
		if ((a) != (b))                    \
			return (a) < (b) ? -1 : 1; \
	} while (0)

static bool is_edge(const struct packet_entry *packet)
{
	return packet->flags & (RUBATO_PACKET_OPENING | RUBATO_PACKET_CLOSING);
}

/* Of the packets with one sequence number the fullest comes first, and the edges last. */
static int compare_packets(const void *left, const void *right)
{
	const struct packet_entry *a = left, *b = right;

	ORDER(a->sequence, b->sequence);
	ORDER(is_edge(a), is_edge(b));
	ORDER(b->events, a->events);
	ORDER(b->size, a->size);
	ORDER(a->written, b->written);
	ORDER(a->lost, b->lost);
	ORDER(a->time, b->time);
	ORDER(a->source, b->source);
	ORDER(a->offset, b->offset);
	return 0;
}

static void drop_copies(struct trace_stream *stream)
{
	size_t kept = 0;

	for (size_t i = 0; i < stream->count; i++) {
		const struct packet_entry *packet = &stream->packets[i];

		if (!kept || packet_is_empty(packet) ||
		    packet->sequence != stream->packets[kept - 1].sequence)
			stream->packets[kept++] = *packet;
	}
	stream->count = kept;
}

/* The edges of overlapping snapshots state older counts, so only a rise means anything. */
static u64 rise(u64 *level, u64 to)
{
	u64 step = to > *level ? to - *level : 0;

	*level += step;
	return step;
}

static void count_losses(struct trace_stream *stream)
{
	const struct packet_entry *first = stream->packets;
	u64 written = 0, lost = 0;

	/* What came before a chunk is another chunk's to tell. */
	if (!(first->flags & RUBATO_PACKET_OVERWRITTEN) &&
	    (is_edge(first) || first->sequence > 1)) {
		written = first->written - first->events;
		lost = first->lost;
	}
	stream->counts.earlier = written + lost;
	for (size_t i = 0; i < stream->count; i++) {
		struct packet_entry *packet = &stream->packets[i];
		u64 missing = rise(&written, packet->written - packet->events);

		rise(&written, packet->written);
		packet->written = packet->flags & RUBATO_PACKET_OVERWRITTEN ? missing : 0;
		packet->lost = rise(&lost, packet->lost) + missing - packet->written;
		stream->counts.overwritten += packet->written;
		stream->counts.lost += packet->lost;
		stream->counts.events += packet->events;
		stream->counts.packets += !packet_is_empty(packet);
		stream->counts.bytes += packet->size;
	}
}

/* An edge may have been drawn after the packets that follow it were written. */
static void order_times(struct trace_stream *stream)
{
	struct packet_entry *packets = stream->packets;

	for (size_t i = stream->count - 1; i-- > 0;) {
		if (packet_is_empty(&packets[i])) {
			packets[i].time = MIN(packets[i].time, packets[i + 1].time);
			packets[i].counter = MIN(packets[i].counter, packets[i + 1].counter);
			packets[i].end_time = packets[i].time;
		}
	}
	for (size_t i = 1; i < stream->count; i++) {
		packets[i].time = MAX(packets[i].time, packets[i - 1].time);
		packets[i].counter = MAX(packets[i].counter, packets[i - 1].counter);
		packets[i].end_time = MAX(packets[i].end_time, packets[i - 1].end_time);
	}
}

void index_finish(struct trace_stream *stream)
{
	if (!stream->count)
		return;
	qsort(stream->packets, stream->count, sizeof(*stream->packets), compare_packets);
	drop_copies(stream);
	count_losses(stream);
	order_times(stream);
}

static size_t find(const struct trace_stream *stream, bool by_counter, u64 moment)
{
	size_t low = 0, high = stream->count;

	while (high - low > 1) {
		size_t middle = low + (high - low) / 2;
		const struct packet_entry *packet = &stream->packets[middle];

		if ((by_counter ? packet->counter : packet->time) < moment)
			low = middle;
		else
			high = middle;
	}
	/* A snapshot's edge may lie inside a packet that a later snapshot holds whole. */
	while (low && stream->packets[low - 1].sequence == stream->packets[low].sequence)
		low--;
	return low;
}

size_t index_find_time(const struct trace_stream *stream, u64 time)
{
	return find(stream, false, time);
}

size_t index_find_counter(const struct trace_stream *stream, u64 counter)
{
	return find(stream, true, counter);
}
