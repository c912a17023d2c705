// SPDX-License-Identifier: MIT
#include "consumer/analysis/search/slices.h"

#include <stdint.h>
#include <sys/param.h>

#define SLICE_MIN (256U << 10)
/* A seek decodes up to a packet of each stream again. A slice is this many times as long. */
#define SEEKS_PER_SLICE 16
#define READERS_BUDGET (160U << 20)
#define READER_MAX (32U << 20)

struct piece {
	u64 time;
	u64 size;
};

static int compare_times(const void *left, const void *right)
{
	const struct piece *a = left, *b = right;

	return (a->time > b->time) - (a->time < b->time);
}

/* Returns what a seek costs, in bytes. */
static u64 list_packets(const struct rubato_trace *trace, struct piece *pieces)
{
	u64 cost = 0;

	for (size_t i = 0; i < trace->stream_count; i++) {
		const struct trace_stream *stream = trace->streams[i];
		u32 largest = 0;

		for (size_t j = 0; j < stream->count; j++) {
			*pieces++ = (struct piece){ stream->packets[j].time,
						    stream->packets[j].size };
			largest = MAX(largest, stream->packets[j].size);
		}
		cost += largest;
	}
	return cost;
}

/* A span may begin at any earlier time, and a further test may keep state between events. */
static int needs_one_reader(const struct rubato_trace *trace,
			    const struct rubato_selection *selection)
{
	struct selector selector = {};
	int ret = selector_init(&selector, selection, trace);

	ret = ret ?: selector.span_kinds || selection->accepts;
	selector_release(&selector);
	return ret;
}

int slices_cut(struct slices *slices, const struct rubato_trace *trace,
	       const struct rubato_selection *selection)
{
	u64 until = MIN(trace->end, selection->has_until ? selection->until : UINT64_MAX);
	CLEANUP(free) struct piece *pieces = NULL;
	size_t packets = 0, count = 1;
	u64 *starts, cost, bytes = 0;
	int whole = needs_one_reader(trace, selection);

	if (whole < 0)
		return whole;
	for (size_t i = 0; i < trace->stream_count; i++)
		packets += trace->streams[i]->count;
	pieces = calloc(packets + 1, sizeof(*pieces));
	starts = pieces ? calloc(packets + 1, sizeof(*starts)) : NULL;
	if (!starts)
		return -ENOMEM;
	cost = list_packets(trace, pieces);
	qsort(pieces, packets, sizeof(*pieces), compare_times);

	for (const struct piece *piece = pieces; piece < pieces + packets; piece++) {
		if (whole || piece->time <= selection->since || piece->time >= until)
			continue;
		if (bytes >= MAX(SLICE_MIN, SEEKS_PER_SLICE * cost) &&
		    piece->time > starts[count - 1]) {
			starts[count++] = piece->time;
			bytes = 0;
		}
		bytes += piece->size;
	}
	*slices = (struct slices){ starts, count,
				   READERS_BUDGET / MIN(cost + (1 << 20), READER_MAX) };
	return 0;
}

void slices_narrow(const struct slices *slices, size_t slice, const struct rubato_selection *whole,
		   struct rubato_selection *part, u64 *first, u64 *last)
{
	bool is_last = slice + 1 == slices->count;

	*first = slices->starts[slice];
	*last = is_last ? UINT64_MAX : slices->starts[slice + 1] - 1;
	part->has_until = !is_last || whole->has_until;
	part->until = is_last ? whole->until : *last;
}
