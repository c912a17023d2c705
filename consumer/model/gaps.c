// SPDX-License-Identifier: MIT
#include "consumer/model/gaps.h"

#include <sys/param.h>

#include "common/payload.h"
#include "consumer/base/array.h"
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

static int add_losses(struct gaps *gaps, const struct trace_stream *stream)
{
	for (size_t i = 0; stream->channel == RUBATO_CHANNEL_EVENTS && i < stream->count; i++) {
		const struct packet_entry *packet = &stream->packets[i];

		if ((packet->lost || packet->written) &&
		    gaps_add(gaps, i ? packet[-1].end_time : 0, packet->time))
			return -ENOMEM;
	}
	return 0;
}

int gaps_add_pauses(struct gaps *gaps, const struct rubato_trace *trace)
{
	CLEANUP(rubato_reader_free) struct rubato_reader *reader = NULL;
	const struct rubato_item *item;
	int ret = history_reader_new(trace, &reader);
	u64 since = 0;

	while (!ret && (ret = rubato_reader_next(reader, &item)) > 0) {
		const struct rubato_pause *pause = (const void *)item->payload;

		ret = 0;
		if (item->kind != RUBATO_ITEM_EVENT || item->type->class->id != RUBATO_ID_PAUSE)
			continue;
		if (!pause->paused && since)
			ret = gaps_add(gaps, since, item->stamp.time);
		since = pause->paused ? since ?: item->stamp.time : 0;
	}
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

int gaps_find(const struct rubato_trace *trace, struct gaps *gaps)
{
	int ret = gaps_add_pauses(gaps, trace);

	if (!ret)
		ret = add_stretches(gaps, trace);
	for (size_t i = 0; !ret && i < trace->stream_count; i++)
		ret = add_losses(gaps, trace->streams[i]);
	gaps_merge(gaps);
	return ret;
}

bool gaps_cross(const struct gaps *gaps, u64 start, u64 end)
{
	size_t low = 0, high = gaps->count;

	while (low < high) {
		size_t middle = low + (high - low) / 2;

		if (gaps->items[middle].end <= start)
			low = middle + 1;
		else
			high = middle;
	}
	return low < gaps->count && gaps->items[low].start < end;
}
