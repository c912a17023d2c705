// SPDX-License-Identifier: MIT
#include "consumer/model/gaps.h"

#include "consumer/base/array.h"
#include "consumer/base/bisect.h"
#include "consumer/read/frequency/history.h"
#include "consumer/read/frequency/stretches.h"
#include "consumer/read/reader/reader.h"

int gaps_add(struct gaps *gaps, u64 start, u64 end)
{
	if (array_grow(&gaps->items, gaps->count, sizeof(*gaps->items)))
		return -ENOMEM;
	gaps->items[gaps->count++] = (struct gap){ MIN(start, end), end };
	return 0;
}

int gaps_add_losses(struct gaps *gaps, const struct trace_stream *stream)
{
	for (size_t i = 0; i < stream->count; i++) {
		const struct packet_entry *packet = &stream->packets[i];

		if ((packet->lost || packet->written) &&
		    gaps_add(gaps, i ? packet[-1].end_time : 0, packet->time))
			return -ENOMEM;
	}
	return 0;
}

/* Returns whether it is news. The channel restates what is known in every packet. */
static bool turn(u64 *since, bool stopped, struct stop *stop)
{
	if (stopped == !!*since)
		return false;
	stop->ends = !stopped;
	stop->since = stopped ? MAX(stop->time, 1) : *since;
	*since = stopped ? stop->since : 0;
	return true;
}

static int read_suspend(struct stops *stops, const struct frequency_record *record,
			struct stop *stop)
{
	stop->kind = STOP_SUSPEND;
	if (!turn(&stops->suspended_since, record->on, stop))
		return 0;
	if (stop->ends)
		stop->slept_ns = record->slept_ns - MIN(stops->slept_before, record->slept_ns);
	stops->slept_before = record->slept_ns;
	return 1;
}

static int read_online(struct stops *stops, u32 cpu, bool online, struct stop *stop)
{
	u64 *since;

	stops->offline.value_size = sizeof(*since);
	since = map_value(map_add(&stops->offline, MAP_KEY(cpu)));
	stop->kind = STOP_OFFLINE;
	stop->cpu = cpu;
	return since ? turn(since, !online, stop) : -ENOMEM;
}

/* Takes any item. Returns 1 with a stop, 0 if it is none or tells no news, or -ENOMEM. */
static int stops_read(struct stops *stops, const struct rubato_item *item, struct stop *stop)
{
	struct frequency_record record;

	if (item->kind != RUBATO_ITEM_EVENT || !item->stream)
		return 0;
	*stop = (struct stop){ STOP_PAUSE, .time = item->stamp.time };
	record = frequency_decode(item);
	switch (record.id) {
	case RUBATO_ID_PAUSE:
		return turn(&stops->paused_since, record.on, stop);
	case RUBATO_ID_SUSPEND:
		return read_suspend(stops, &record, stop);
	case RUBATO_ID_HOTPLUG:
	case RUBATO_ID_FREQUENCY_STATE:
		return read_online(stops, record.cpu, record.on, stop);
	default:
		return 0;
	}
}

void stops_release(struct stops *stops)
{
	free(stops->items);
	map_release(&stops->offline);
	*stops = (struct stops){ 0 };
}

static int add_stop(struct gaps *gaps, struct stops *stops, const struct rubato_item *item)
{
	struct stop stop;
	int ret = stops_read(stops, item, &stop);

	if (ret <= 0)
		return ret;
	if (array_grow(&stops->items, stops->count, sizeof(stop)))
		return -ENOMEM;
	stops->items[stops->count++] = stop;
	if (stop.ends && stop.kind != STOP_OFFLINE)
		return gaps_add(gaps, stop.since, stop.time);
	return 0;
}

static int add_stops(struct gaps *gaps, struct stops *stops, const struct rubato_trace *trace)
{
	CLEANUP(rubato_reader_free) struct rubato_reader *reader = NULL;
	const struct rubato_item *item;
	int ret = history_reader_new(trace, &reader);

	while (!ret && (ret = rubato_reader_next(reader, &item)) > 0)
		ret = add_stop(gaps, stops, item);
	return ret;
}

static bool is_part_of_spans(const struct rubato_trace *trace, const char *event)
{
	for (u32 i = 0; event && i < trace->type_count; i++)
		if (trace->types[i]->link_count && !strcmp(trace->types[i]->class->name, event))
			return true;
	return false;
}

/* Most stretches are about events that no span or wait depends on. */
static int add_stretches(struct gaps *gaps, const struct rubato_trace *trace)
{
	CLEANUP(stretches) struct stretches stretches = { 0 };
	int ret = stretches_find(trace, trace->start, trace->end, &stretches);

	for (size_t i = 0; !ret && i < stretches.count; i++) {
		const struct stretch *stretch = &stretches.items[i];

		if (stretch->cause == RUBATO_CAUSE_NO_BUFFER ||
		    stretch->cause == RUBATO_CAUSE_OVERRUN ||
		    stretch->cause == RUBATO_CAUSE_DAMAGE ||
		    is_part_of_spans(trace, stretch->event))
			ret = gaps_add(gaps, stretch->since, stretch->until);
	}
	return ret;
}

static int compare_starts(const void *left, const void *right)
{
	const struct gap *a = left, *b = right;

	return (a->start > b->start) - (a->start < b->start);
}

void gaps_merge(struct gaps *gaps)
{
	size_t last = 0;

	if (!gaps->count)
		return;
	qsort(gaps->items, gaps->count, sizeof(*gaps->items), compare_starts);
	for (size_t i = 1; i < gaps->count; i++) {
		if (gaps->items[i].start <= gaps->items[last].end)
			gaps->items[last].end = MAX(gaps->items[last].end, gaps->items[i].end);
		else
			gaps->items[++last] = gaps->items[i];
	}
	gaps->count = last + 1;
}

int gaps_find(const struct rubato_trace *trace, struct gaps *gaps, struct stops *stops)
{
	int ret = add_stops(gaps, stops, trace);

	if (!ret)
		ret = add_stretches(gaps, trace);
	for (size_t i = 0; !ret && i < trace->stream_count; i++)
		if (trace->streams[i]->channel == RUBATO_CHANNEL_EVENTS)
			ret = gaps_add_losses(gaps, trace->streams[i]);
	gaps_merge(gaps);
	return ret;
}

/* The index of the first that ends after that time, or the count. */
static size_t first_after(const struct gaps *gaps, u64 time)
{
	return BISECT(gaps->count, i, gaps->items[i].end <= time);
}

bool gaps_cross(const struct gaps *gaps, u64 start, u64 end)
{
	size_t first = first_after(gaps, start);

	return first < gaps->count && gaps->items[first].start < end;
}

struct gap gaps_around(const struct gaps *gaps, u64 start, u64 end)
{
	size_t first = first_after(gaps, start), last = first_after(gaps, end);

	if (!gaps_cross(gaps, start, end))
		return (struct gap){ start, start };
	if (last == gaps->count || gaps->items[last].start >= end)
		last--;
	return (struct gap){ MAX(gaps->items[first].start, start),
			     MIN(gaps->items[last].end, end) };
}
