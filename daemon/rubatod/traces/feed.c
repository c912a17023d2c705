// SPDX-License-Identifier: MIT
#include "daemon/rubatod/traces/feed.h"

#include <poll.h>
#include <sys/param.h>
#include <sys/socket.h>

#include "consumer/base/cleanup.h"

#define ROUND_MS 40
#define ROUND_MOST_MS 1000
#define CHECK_MS 200
#define FAREWELL_NS (2 * NS_PER_SECOND) /* that a slow follower may keep a stopped trace */

struct place {
	u64 next; /* the first packet that the follower lacks in whole; 0 at first */
	u32 sent; /* how much of it they have */
	struct ring_cut cut;
};

struct feed {
	struct trace *trace;
	u64 since_ns;
	int socket;
	u64 give_up_at;
	void *copy;
	bool is_pressed; /* a ring has come a good way round since the last round */
};

static bool has_stopped(struct feed *feed)
{
	if (!feed->give_up_at && trace_state(feed->trace) == RUBATO_STATE_STOPPED)
		feed->give_up_at = clock_ns(CLOCK_MONOTONIC) + FAREWELL_NS;
	return feed->give_up_at;
}

/* A follower may take its time, as a pager does: what it misses meanwhile shows as lost. */
static int send_all(struct feed *feed, const void *bytes, size_t size)
{
	for (size_t done = 0; done < size;) {
		ssize_t sent = send(feed->socket, (const u8 *)bytes + done, size - done,
				    MSG_DONTWAIT | MSG_NOSIGNAL);

		if (sent < 0 && errno != EAGAIN)
			return -errno;
		if (sent >= 0)
			done += sent;
		else if (has_stopped(feed) && clock_ns(CLOCK_MONOTONIC) > feed->give_up_at)
			return -ETIMEDOUT;
		else
			poll(&(struct pollfd){ feed->socket, POLLOUT }, 1, CHECK_MS);
	}
	return 0;
}

/* Only a ring of events has to say how far it reaches, so a quiet other ring costs no IPI. */
static int cut(const struct ring *ring, struct place *place)
{
	struct ring_status status;

	if (place->next && !channel_has_events(ring->channel) &&
	    !ring_status(ring, &status, NULL) && status.written == place->cut.edge.written)
		return 0;
	return ring_cut(ring, false, &place->cut, NULL);
}

/* Writers may be replacing these headers. That only costs a packet that cannot be copied. */
static u64 find_first(const struct ring *ring, u64 oldest, u64 last, u64 since_ns)
{
	while (last > oldest && ring_packet(ring, last)->begin.boot_ns > since_ns)
		last--;
	return MAX(last, oldest);
}

static int send_ring(struct feed *feed, const struct ring *ring, struct place *place, bool final)
{
	const struct rubato_packet_header *partial = place->cut.partial.magic ?
							     &place->cut.partial :
							     NULL;
	struct rubato_packet_header edge = place->cut.edge;
	u64 last = edge.sequence, oldest = last - MIN(last, ring->geometry.subbuf_count) + 1;

	if (place->next && last >= place->next + MAX(2, ring->geometry.subbuf_count / 4))
		feed->is_pressed = true;
	if (!place->next)
		place->next = find_first(ring, oldest, last, feed->since_ns);
	for (place->next = MAX(place->next, oldest); place->next <= last; place->next++) {
		bool open = partial && place->next == last;
		int size, ret;

		if (open && place->sent == rubato_packet_size(partial))
			break;
		size = ring_copy(ring, place->next, open ? partial : NULL, feed->copy);
		ret = size > 0 ? send_all(feed, feed->copy, size) : 0;
		if (ret)
			return ret;
		place->sent = open && size > 0 ? size : 0;
		if (open)
			break;
	}
	edge.flags = RUBATO_PACKET_CLOSING | (final ? 0 : RUBATO_PACKET_PARTIAL);
	edge.checksum = rubato_packet_checksum(&edge);
	return send_all(feed, &edge, sizeof(edge));
}

size_t feed_memory(const struct trace *trace)
{
	const struct ring_set *set = trace_rings(trace);
	size_t largest = 0;

	for (size_t i = 0; i < set->count; i++)
		largest = MAX(largest, set->rings[i].geometry.subbuf_size);
	return largest;
}

void feed_run(struct trace *trace, size_t rings, u64 since_ns, u64 round_ns, int socket)
{
	const struct ring_set *set = trace_rings(trace);
	CLEANUP(free) struct place *places = calloc(rings, sizeof(*places));
	CLEANUP(free) void *copy = malloc(feed_memory(trace));
	struct feed feed = { trace, since_ns, socket, .copy = copy };
	int most_ms = MAX(ROUND_MS, MIN(round_ns / (NS_PER_SECOND / 1000), ROUND_MOST_MS));
	int ret = places && copy ? 0 : -ENOMEM, pause_ms = most_ms;

	while (!ret && set->count == rings) {
		bool final = has_stopped(&feed);

		/* The frequency channel comes first in the set, and must be cut last to reach as far. */
		for (size_t i = rings; !ret && i--;)
			ret = cut(&set->rings[i], &places[i]);
		for (size_t i = 0; !ret && i < rings; i++)
			ret = send_ring(&feed, &set->rings[i], &places[i], final);
		pause_ms = feed.is_pressed ? MAX(pause_ms / 4, ROUND_MS) :
					     MIN(pause_ms + pause_ms / 4, most_ms);
		feed.is_pressed = false;
		if (final || poll(&(struct pollfd){ socket }, 1, pause_ms) > 0)
			return;
	}
}
