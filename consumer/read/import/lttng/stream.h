/* SPDX-License-Identifier: MIT */
/* The events and losses of each stream in a trace's folder, with a look ahead. */
#ifndef RUBATO_LTTNG_STREAM_H
#define RUBATO_LTTNG_STREAM_H

#include "consumer/read/import/lttng/channel.h"
#include "consumer/read/import/lttng/mend.h"

#define STREAM_AHEAD_MAX 4096
#define LOST_TO_DAMAGE (IMPORT_LOST_UNKNOWN - 1)

struct entry {
	u64 time; /* of a loss: when it ends */
	const bt_message *message; /* NULL for a loss */
	const bt_event *event;
	union {
		const struct plan *plan;
		u64 lost; /* or IMPORT_LOST_UNKNOWN, or LOST_TO_DAMAGE */
	};
};

struct stream {
	struct streams *all;
	const struct channel *channel;
	u32 cpu;
	struct entry *entries;
	size_t head;
	size_t tail;
	size_t room;
	size_t searched; /* the entries from `head` on that are known to be no switch or loss */

	bt_message_iterator *iterator; /* NULL once it has no more */
	const struct surveyed_stream *surveyed; /* or NULL, like the next */
	const struct surveyed_packet *packet; /* the latest that has begun */
	char *name;
	u64 earliest; /* an event outside these two is damage */
	u64 latest;
	u64 packet_end; /* of the latest that has ended */
	u64 discarded; /* not yet among the entries */
	bool is_after_hole; /* uncounted events are missing before the next packet */
	u32 resumptions;
};

/* Starts zeroed, but for what `survey` and `channels` need. */
struct streams {
	struct survey survey;
	struct channels channels;
	struct mending mending;
	struct error failure;
	u64 unknown_events; /* that have no plan */
	struct stream **list;
	size_t count;
	bt_graph **graphs;
	size_t graph_count;
};

int streams_open(struct streams *streams, struct error *error);
void streams_release(struct streams *streams);

/* For stream_peek() alone. */
const struct entry *stream_fetch(struct stream *stream, size_t ahead);

/*
 * The entry so many after the next. NULL at the end, or after `failure` has been set. The last one
 * fetched is held back, because it is withdrawn if damage follows.
 */
static inline const struct entry *stream_peek(struct stream *stream, size_t ahead)
{
	if (likely(stream->head + ahead + 1 < stream->tail))
		return &stream->entries[stream->head + ahead];
	return stream_fetch(stream, ahead);
}

static inline void stream_pop(struct stream *stream)
{
	bt.message_put_ref(stream->entries[stream->head++].message);
	stream->searched -= stream->searched != 0;
}

#endif
