// SPDX-License-Identifier: MIT
/* Puts the records of common/incomplete.h together. */
#include "consumer/read/frequency/stretches.h"

#include <sys/param.h>

#include "consumer/base/array.h"
#include "consumer/read/frequency/history.h"
#include "consumer/read/reader/reader.h"

/* What one record says, or all about one stretch. */
struct claim {
	struct stretch stretch;
	u64 time;
	size_t recording;
	bool so_far;
};

/* Of one recording's frequency channel. */
struct channel {
	u64 whole_since; /* earlier records may have been overwritten or lost */
	u64 restated_at; /* last */
};

struct search {
	const struct rubato_trace *trace;
	struct channel *channels; /* by recording */
	struct claim *claims;
	size_t count;
};

static void cleanup_search(struct search *search)
{
	free(search->channels);
	free(search->claims);
}

static int add_claim(struct search *search, const struct frequency_record *record, size_t recording)
{
	if (array_grow(&search->claims, search->count, sizeof(*search->claims)))
		return -ENOMEM;
	search->claims[search->count++] = (struct claim){
		.stretch = record->stretch,
		.time = record->time,
		.recording = recording,
		.so_far = record->id == RUBATO_ID_INCOMPLETE_SO_FAR,
	};
	return 0;
}

static int take_item(struct search *search, const struct rubato_item *item)
{
	const struct frequency_record record = frequency_decode(item);
	struct channel *channel;
	size_t recording = 0;

	if (!item->stream)
		return 0;
	while (search->trace->recordings[recording] != item->stream->recording)
		recording++;
	channel = &search->channels[recording];
	if (item->kind != RUBATO_ITEM_EVENT)
		channel->whole_since = MAX(channel->whole_since, item->stamp.time);
	else if (record.id == RUBATO_ID_FREQUENCY_STATE)
		channel->restated_at = MAX(channel->restated_at, record.time);
	else if (record.id == RUBATO_ID_INCOMPLETE || record.id == RUBATO_ID_INCOMPLETE_SO_FAR)
		return add_claim(search, &record, recording);
	return 0;
}

static int read_claims(struct search *search)
{
	CLEANUP(rubato_reader_free) struct rubato_reader *reader = NULL;
	const struct rubato_item *item;
	int ret = history_reader_new(search->trace, &reader);

	while (!ret && (ret = rubato_reader_next(reader, &item)) > 0)
		ret = take_item(search, item);
	return ret;
}

/* Claims that compare equal are about one stretch. */
static int compare_claims(const void *left, const void *right)
{
	const struct claim *a = left, *b = right;

	if (a->stretch.since != b->stretch.since)
		return a->stretch.since < b->stretch.since ? -1 : 1;
	if (a->recording != b->recording)
		return a->recording < b->recording ? -1 : 1;
	if (a->stretch.cause != b->stretch.cause)
		return a->stretch.cause - b->stretch.cause;
	return a->so_far - b->so_far;
}

static u64 end_of(const struct claim *claim, const struct channel *channel)
{
	if (claim->so_far)
		return MIN(claim->stretch.until, channel->whole_since);
	/* One that a restatement no longer has is over. A summary stands in for its lost end. */
	if (!claim->stretch.until && claim->time >= channel->restated_at)
		return UINT64_MAX;
	return claim->stretch.until;
}

static int gather(const struct search *search, u64 start, u64 end, struct stretches *stretches)
{
	for (size_t next = 0; next < search->count;) {
		struct claim all = search->claims[next++];
		struct stretch *stretch = &all.stretch;

		for (; next < search->count && !compare_claims(&all, &search->claims[next]);
		     next++) {
			stretch_widen(stretch, &search->claims[next].stretch);
			all.time = MAX(all.time, search->claims[next].time);
		}
		stretch->until = end_of(&all, &search->channels[all.recording]);
		stretch->since = MAX(stretch->since, start);
		if (stretch->until <= stretch->since || stretch->since > end)
			continue;
		stretch->until = MIN(stretch->until, end);
		if (array_grow(&stretches->items, stretches->count, sizeof(*stretch)))
			return -ENOMEM;
		stretches->items[stretches->count++] = *stretch;
	}
	return 0;
}

/* A snapshot starts with its first event and a crash ends with its last, whatever was withheld. */
static void widen_window(const struct rubato_trace *trace, u64 *start, u64 *end)
{
	for (size_t i = 0; i < trace->stream_count; i++) {
		const struct trace_stream *stream = trace->streams[i];
		const struct packet_entry *first = stream->packets;

		if (!stream->count)
			continue;
		if (*start <= trace->start && stream->channel == RUBATO_CHANNEL_EVENTS &&
		    first->flags & RUBATO_PACKET_OVERWRITTEN && !first->sequence)
			*start = 0;
		if (*end >= trace->end)
			*end = MAX(*end, first[stream->count - 1].end_time);
	}
}

int stretches_find(const struct rubato_trace *trace, u64 start, u64 end,
		   struct stretches *stretches)
{
	CLEANUP(search) struct search search = { trace };
	int ret;

	stretches->count = 0;
	search.channels = calloc(trace->recording_count + 1, sizeof(*search.channels));
	if (!search.channels)
		return -ENOMEM;
	ret = read_claims(&search);
	if (ret || !search.count)
		return ret;
	widen_window(trace, &start, &end);
	qsort(search.claims, search.count, sizeof(*search.claims), compare_claims);
	return gather(&search, start, end, stretches);
}

size_t stretches_sum(const struct stretches *stretches, u8 cause, struct stretch *all)
{
	size_t count = 0;

	for (size_t i = 0; i < stretches->count; i++) {
		if (stretches->items[i].cause != cause)
			continue;
		if (!count++)
			*all = stretches->items[i];
		stretch_widen(all, &stretches->items[i]);
	}
	return count;
}
