// SPDX-License-Identifier: MIT
#include "consumer/model/live/live.h"

#include <sys/param.h>

#include "consumer/base/map.h"
#include "consumer/read/item/gathered.h"

#define WHOLE_PACKET UINT32_MAX

/* What has been given of one ring. */
struct cursor {
	u64 sequence; /* of the last item, and */
	u32 position; /* one more than its position */
	u64 losses; /* the loss_key() up to which they are told */
	u64 doubted; /* the loss_key() that got a second look */
	u64 done; /* packets before this one need no reading */
	bool holds_loss; /* the next one belongs to damage that was not given */
};

struct live {
	struct feed *feed;
	const struct rubato_selection *selection;
	bool started;
	struct map cursors; /* by uuid, channel and CPU */
	struct map streams; /* the cursor of each, in this round */
	struct map gathered; /* how far the programs' spans have been given */
};

struct live *live_new(struct feed *feed, const struct rubato_selection *selection)
{
	struct live *live = malloc(sizeof(*live));

	if (!live)
		return NULL;
	*live = (struct live){
		.feed = feed,
		.selection = selection,
		.cursors.value_size = sizeof(struct cursor),
		.streams.value_size = sizeof(struct cursor *),
		.gathered = GATHERED_GIVEN,
	};
	return live;
}

void live_free(struct live *live)
{
	if (!live)
		return;
	live->feed->free(live->feed);
	map_release(&live->cursors);
	map_release(&live->streams);
	map_release(&live->gathered);
	free(live);
}

struct feed *live_feed(const struct live *live)
{
	return live->feed;
}

static struct cursor *attach_cursor(struct live *live, const struct trace_stream *stream)
{
	struct cursor **cursor = map_value(map_add(&live->streams, MAP_KEY(KEY_OF(stream))));
	u64 uuid[RUBATO_UUID_SIZE / sizeof(u64)];

	if (!cursor)
		return NULL;
	memcpy(uuid, schema_description(stream->recording->schema)->uuid, sizeof(uuid));
	*cursor = map_value(
		map_add(&live->cursors, MAP_KEY(uuid[0], uuid[1], stream->channel, stream->cpu)));
	return *cursor;
}

/* An empty packet repeats the sequence number of the one before it. */
static u64 loss_key(const struct packet_entry *packet)
{
	return 2 * packet->sequence + packet_is_empty(packet) + 1;
}

/*
 * Chunks are indexed one after another, so one that ends meanwhile seems to lack its last packets.
 * Once the next one's opening has been seen, a second look finds all that there will ever be.
 */
static bool needs_second_look(const struct feed *feed, const struct cursor *cursor,
			      const struct packet_entry *packet)
{
	if (feed->reach != FEED_NO_REACH || feed->final)
		return false;
	return packet->lost && (packet->flags & RUBATO_PACKET_OPENING) &&
	       loss_key(packet) > MAX(cursor->losses, cursor->doubted);
}

static bool was_given(const struct cursor *cursor, u64 sequence, u32 position)
{
	return sequence < cursor->sequence ||
	       (sequence == cursor->sequence && position < cursor->position);
}

/* Leaves in the index only what is unread, and the losses that this round is to tell. */
static void trim_stream(struct feed *feed, struct trace_stream *stream, struct cursor *cursor)
{
	u64 told = cursor->losses;
	size_t kept = 0;

	for (size_t i = 0; i < stream->count; i++) {
		struct packet_entry packet = stream->packets[i];

		if (needs_second_look(feed, cursor, &packet)) {
			cursor->doubted = loss_key(&packet);
			feed->doubted = true;
			break;
		}
		if (loss_key(&packet) <= told || packet.time > feed->reach)
			packet.lost = packet.written = 0;
		else if (packet.lost || packet.written)
			cursor->losses = loss_key(&packet);
		/* Its end is where a later loss begins. The frequency channel is read anew for its state. */
		if (channel_has_events(stream->channel) &&
		    was_given(cursor, packet.sequence, packet.events))
			packet.size = sizeof(struct rubato_packet_header);
		if (packet.sequence >= cursor->done)
			stream->packets[kept++] = packet;
	}
	stream->count = kept;
	if (kept && feed->reach == FEED_NO_REACH)
		cursor->done = stream->packets[kept - 1].sequence;
}

static bool is_new(void *context, const struct rubato_item *item)
{
	struct live *live = context;
	struct cursor **known, *cursor;
	bool is_due;

	/* A log keeps its own place. */
	if (!item->stream)
		return true;
	known = map_value(map_find(&live->streams, MAP_KEY(KEY_OF(item->stream))));
	cursor = *known;
	if (item->kind == RUBATO_ITEM_LOST || item->kind == RUBATO_ITEM_OVERWRITTEN) {
		is_due = !cursor->holds_loss;
		cursor->holds_loss = false;
		return is_due;
	}
	is_due = item->stamp.time <= live->feed->reach &&
		 !was_given(cursor, item->sequence, item->position);
	cursor->holds_loss = item->kind == RUBATO_ITEM_DAMAGE && item->unsound && !is_due;
	if (!is_due)
		return false;
	cursor->sequence = item->sequence;
	cursor->position = item->kind == RUBATO_ITEM_DAMAGE ? WHOLE_PACKET : item->position + 1;
	return true;
}

static int begin_round(struct live *live, struct rubato_trace *trace, struct rubato_reader **reader)
{
	CLEANUP(rubato_reader_free) struct rubato_reader *earlier = TAKE(*reader);

	if (live->feed->reach != FEED_NO_REACH)
		trace->end = MAX(trace->end, live->feed->reach);
	live->feed->doubted = false;
	map_release(&live->streams);
	for (size_t i = 0; i < trace->stream_count; i++) {
		struct cursor *cursor = attach_cursor(live, trace->streams[i]);

		if (!cursor)
			return -ENOMEM;
		trim_stream(live->feed, trace->streams[i], cursor);
	}
	if (rubato_reader_new(trace, live->selection, reader))
		return -ENOMEM;
	reader_continue(*reader, earlier, is_new, live, live->feed->reach);
	return 0;
}

u64 live_reach(const struct live *live, const struct rubato_trace *trace)
{
	return MIN(live->feed->reach, trace->end);
}

static bool has_ended(const struct live *live, const struct rubato_trace *trace)
{
	const struct feed *feed = live->feed;

	if (feed->final)
		return true;
	if (!live->selection->has_until || feed->doubted)
		return false;
	return live_reach(live, trace) > live->selection->until;
}

int live_next(struct live *live, struct rubato_trace **trace, struct rubato_reader **reader,
	      struct error *error)
{
	CLEANUP(rubato_trace_close) struct rubato_trace *earlier = NULL;
	struct rubato_trace *reopened = NULL;
	int ret;

	if (live->started && has_ended(live, *trace))
		return LIVE_END;
	live->started = true;
	ret = live->feed->wait(live->feed, *trace, &reopened, error);
	if (ret)
		return ret;
	if (reopened) {
		earlier = *trace;
		*trace = reopened;
	}
	ret = trace_join_gathered(*trace, &live->gathered, error);
	if (ret)
		return ret;
	if (begin_round(live, *trace, reader))
		return error_no_memory(error);
	return reopened ? LIVE_REOPENED : LIVE_MORE;
}
