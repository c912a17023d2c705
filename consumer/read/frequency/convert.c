// SPDX-License-Identifier: MIT
/* Between any counter value and time, through a stream's index. */
#include <sys/param.h>

#include "consumer/base/array.h"
#include "consumer/base/bisect.h"
#include "consumer/read/frequency/history.h"
#include "consumer/read/reader/reader.h"
#include "consumer/read/trace/packet.h"

#define WINDOW (64 << 10)

/* A reported change, and the cycles that the reports add up to from the start of a gap. */
struct point {
	u64 time;
	double cycles;
};

/* A packet, or the gap between two. */
struct piece {
	struct packet_cursor cursor;
	const struct rubato_counter_description *counter;
	const struct rubato_anchor *anchors;
	size_t count; /* without the borrowed ones */
	struct rubato_anchor edges[2]; /* of a gap */
	struct point *points; /* across it, if the frequency channel covers it */
	size_t point_count;
};

static void cleanup_piece(struct piece *piece)
{
	packet_release(&piece->cursor);
	free(piece->points);
}

static int add_point(struct piece *gap, u64 time, u32 khz_before)
{
	struct point *point;

	if (array_grow(&gap->points, gap->point_count, sizeof(*point)))
		return -ENOMEM;
	point = &gap->points[gap->point_count++];
	*point = (struct point){ .time = time };
	if (point > gap->points)
		point->cycles = point[-1].cycles + (double)(time - point[-1].time) * khz_before;
	return 0;
}

/* The missing packets may also have flagged a break, which only this channel still shows. */
static int read_changes(struct piece *gap)
{
	CLEANUP(rubato_reader_free) struct rubato_reader *reader = NULL;
	u32 cpu = gap->cursor.stream->cpu, khz = gap->edges[0].khz;
	bool known = khz && (gap->counter->properties & RUBATO_COUNTER_SCALES);
	u64 start = gap->edges[0].boot_ns, end = gap->edges[1].boot_ns;
	const struct rubato_item *item;
	int ret;

	if (history_reader_new(gap->cursor.trace, &reader) || add_point(gap, start, 0))
		return -ENOMEM;
	ret = rubato_reader_seek(reader, start);
	while (!ret && (ret = rubato_reader_next(reader, &item)) > 0 && item->stamp.time < end) {
		const struct frequency_record record = frequency_decode(item);

		ret = 0;
		if (record.id == RUBATO_ID_SUSPEND ||
		    (record.id == RUBATO_ID_HOTPLUG && record.cpu == cpu))
			gap->edges[1].flags |= RUBATO_ANCHOR_BREAK;
		if (record.id == RUBATO_ID_FREQUENCY_CHANGE && record.cpu == cpu) {
			ret = add_point(gap, item->stamp.time, khz);
			khz = record.khz;
			known &= khz != 0;
		}
	}
	if (ret >= 0)
		ret = add_point(gap, end, khz);
	if (!known || end <= start || (gap->edges[1].flags & RUBATO_ANCHOR_BREAK))
		gap->point_count = 0;
	return ret;
}

static int load_packet(struct piece *piece, size_t index)
{
	struct packet_cursor *cursor = &piece->cursor;
	int ret = packet_load(cursor, &cursor->stream->packets[index], NULL);

	piece->anchors = cursor->anchors;
	piece->count = cursor->anchor_count - cursor->borrowed;
	return ret;
}

static u64 position(const struct rubato_anchor *anchor, bool by_counter)
{
	return by_counter ? anchor->counter : anchor->boot_ns;
}

static int find_stream(struct piece *piece, const struct rubato_trace *trace, u32 cpu)
{
	size_t slot = (size_t)cpu * STREAM_CHANNELS + RUBATO_CHANNEL_EVENTS;
	const struct trace_stream *stream = NULL;

	for (size_t i = 0; i < trace->recording_count; i++) {
		const struct recording *recording = trace->recordings[i];

		if (cpu >= recording->stream_slots || slot >= recording->stream_slots ||
		    !recording->streams[slot])
			continue;
		if (stream)
			return -ENOTUNIQ;
		stream = recording->streams[slot];
	}
	if (!stream || !stream->count)
		return -ENOENT;
	piece->cursor = (struct packet_cursor){ trace, stream, WINDOW };
	piece->counter = &schema_description(stream->recording->schema)->counter;
	return 0;
}

static int find_piece(struct piece *piece, bool by_counter, u64 moment)
{
	const struct trace_stream *stream = piece->cursor.stream;
	const struct rubato_packet_header *header = &piece->cursor.header;
	size_t index = by_counter ? index_find_counter(stream, moment + 1) :
				    index_find_time(stream, moment + 1);

	for (size_t i = index; i < stream->count; i++) {
		int ret = load_packet(piece, i);

		if (ret)
			return ret;
		if (moment < position(&header->begin, by_counter)) {
			if (i == index)
				break;
			piece->edges[1] = header->begin;
			piece->anchors = piece->edges;
			piece->count = 2;
			return read_changes(piece);
		}
		if (moment <= position(&header->end, by_counter))
			return 0;
		if (header->end.counter >= piece->edges[0].counter)
			piece->edges[0] = header->end;
	}
	return -ERANGE;
}

/* Returns the index of its first anchor. */
static size_t find_segment(const struct piece *piece, u64 counter, struct rubato_segment *segment)
{
	size_t low = (BISECT(piece->count - 1, i, piece->anchors[i].counter <= counter) ?: 1) - 1;

	if (piece->anchors == piece->edges)
		rubato_segment_init(segment, piece->counter, piece->edges, 2, 0);
	else
		packet_segment(&piece->cursor, low, segment);
	return low;
}

/* The reports give the curve its shape, and the anchors at both ends its size. */
static u64 follow_changes(const struct piece *gap, u64 counter)
{
	const struct point *low = gap->points, *high = low + gap->point_count - 1;
	double cycles = high->cycles * (double)(counter - gap->edges[0].counter) /
			(double)(gap->edges[1].counter - gap->edges[0].counter);
	double share;

	while (high - low > 1) {
		const struct point *middle = low + (high - low) / 2;

		if (middle->cycles <= cycles)
			low = middle;
		else
			high = middle;
	}
	share = (cycles - low->cycles) / (high->cycles - low->cycles);
	return share < 1 ? low->time + (u64)(MAX(share, 0) * (double)(high->time - low->time)) :
			   high->time;
}

static u64 time_at(const struct piece *piece, u64 counter)
{
	const struct rubato_anchor *last = &piece->anchors[piece->count - 1];
	struct rubato_segment segment;

	if (counter >= last->counter)
		return last->boot_ns;
	if (piece->point_count)
		return follow_changes(piece, counter);
	find_segment(piece, counter, &segment);
	return rubato_segment_time(&segment, counter);
}

/* Whether the segment that starts at this anchor has an event from this counter on. */
static bool has_event_from(struct piece *piece, size_t anchor, u64 counter)
{
	struct record record;
	size_t passed = 0;

	while (piece->anchors != piece->edges && passed <= anchor &&
	       packet_next(&piece->cursor, &record) > 0) {
		if (record.id == RUBATO_ID_ANCHOR)
			passed++;
		else if (passed == anchor && piece->cursor.counter >= counter)
			return true;
	}
	return false;
}

int rubato_trace_cycles_to_time(const struct rubato_trace *trace, unsigned int cpu, uint64_t cycles,
				uint64_t *time, uint64_t *error_ns)
{
	CLEANUP(piece) struct piece piece = { 0 };
	struct rubato_segment segment;
	int ret = find_stream(&piece, trace, cpu) ?: find_piece(&piece, true, cycles);

	if (ret)
		return ret;
	if (!has_event_from(&piece, find_segment(&piece, cycles, &segment), cycles))
		rubato_segment_look_past_events(&segment);
	*time = time_at(&piece, cycles);
	if (error_ns)
		*error_ns = rubato_segment_error(&segment, cycles, *time);
	return 0;
}

int rubato_trace_time_to_cycles(const struct rubato_trace *trace, unsigned int cpu, uint64_t time,
				uint64_t *cycles)
{
	CLEANUP(piece) struct piece piece = { 0 };
	int ret = find_stream(&piece, trace, cpu) ?: find_piece(&piece, false, time);
	u64 low, high;

	if (ret)
		return ret;
	low = piece.anchors[0].counter;
	high = piece.anchors[piece.count - 1].counter;
	while (low < high) {
		u64 middle = low + (high - low) / 2;

		if (time_at(&piece, middle) < time)
			low = middle + 1;
		else
			high = middle;
	}
	*cycles = low;
	return 0;
}
