// SPDX-License-Identifier: MIT
#include "consumer/store/drain/drain.h"

#include <stdatomic.h>
#include <sys/param.h>

#include "consumer/base/cleanup.h"
#include "consumer/base/clock.h"
#include "consumer/store/drain/stream.h"
#include "consumer/store/drain/workers.h"

struct drain {
	struct drain_config config;
	struct workers *workers;
	struct sink *_Atomic newest; /* only compared, except under a stream that uses it */
	_Atomic u64 bytes;
	atomic_bool full;
	_Atomic size_t count;
	struct stream streams[]; /* for as many rings as the set can have */
};

/* Frees the oldest history once less than a quarter of the ring is left. */
static int make_room(const struct ring *ring)
{
	u32 count = ring->geometry.subbuf_count, kept = count - MAX(2, count / 4);
	struct ring_status status;
	u64 last;
	int ret = ring_status(ring, &status, NULL);

	if (ret)
		return ret;
	last = MAX(status.oldest - 1, status.sealed - MIN(status.sealed, kept));
	return ring_release(ring, last, last + kept + 1, status.cursor, NULL);
}

static int flush(struct drain *drain, struct stream *stream, bool *full, struct error *error)
{
	struct sink *sink;
	int ret;

	pthread_mutex_lock(&stream->lock);
	ret = stream_flush(stream, error);
	sink = stream->writer.sink;
	if (sink && sink == drain->newest) {
		drain->bytes = sink_size(sink);
		*full = sink_is_full(sink);
	}
	pthread_mutex_unlock(&stream->lock);
	return ret;
}

static int serve(void *context, size_t index)
{
	struct drain *drain = context;
	bool full = false;
	int ret;

	if (drain->config.rings->flight_recorder)
		return make_room(drain->streams[index].ring);
	ret = flush(drain, &drain->streams[index], &full, NULL);
	if (ret < 0 || (full && !atomic_exchange(&drain->full, true)))
		drain->config.alert(drain->config.context);
	return ret;
}

int drain_new(const struct drain_config *config, struct drain **out, struct error *error)
{
	size_t capacity = config->rings->capacity;
	CLEANUP(free)
	struct drain *drain = calloc(1, sizeof(*drain) + capacity * sizeof(struct stream));
	int ret;

	if (!drain)
		return error_no_memory(error);
	drain->config = *config;
	drain->count = config->rings->count;
	for (size_t i = 0; i < capacity; i++) {
		drain->streams[i].ring = &config->rings->rings[i];
		pthread_mutex_init(&drain->streams[i].lock, NULL);
	}
	ret = workers_start(config->rings, serve, drain, &drain->workers, error);
	if (!ret)
		*out = TAKE(drain);
	return ret;
}

void drain_free(struct drain *drain)
{
	if (!drain)
		return;
	workers_free(drain->workers);
	free(drain);
}

typedef int turn_fn(struct stream *stream, struct sink *sink, struct error *error);

static int turn_stream(struct stream *stream, struct sink *sink, turn_fn *turn, struct error *error)
{
	int ret = 0;

	pthread_mutex_lock(&stream->lock);
	if (stream->writer.sink != sink)
		ret = turn(stream, sink, error);
	pthread_mutex_unlock(&stream->lock);
	return ret;
}

static int turn_channel(struct drain *drain, enum rubato_channel channel, struct sink *sink,
			turn_fn *turn, struct error *error)
{
	int ret = 0;

	for (size_t i = 0; !ret && i < drain->count; i++)
		if (drain->streams[i].ring->channel == channel)
			ret = turn_stream(&drain->streams[i], sink, turn, error);
	return ret;
}

/* Every ring is cut before any is written, so that a chunk ends at one moment on all CPUs. */
static int redirect(struct drain *drain, struct sink *sink, turn_fn *turn, struct error *error)
{
	struct ring_provider *provider = drain->config.rings->provider;
	int ret;

	drain->newest = sink;
	ret = turn_channel(drain, RUBATO_CHANNEL_FREQUENCY, sink, turn, error);
	if (!ret) {
		/* Between the channels' cuts, it is in the new chunk and before all its events. */
		provider->restate(provider);
		ret = turn_channel(drain, RUBATO_CHANNEL_EVENTS, sink, turn, error);
	}
	if (!ret)
		ret = turn_channel(drain, CHANNEL_GRAPH, sink, turn, error);
	drain->bytes = sink_size(sink);
	drain->full = false;
	return ret;
}

int drain_move(struct drain *drain, struct sink *sink, struct error *error)
{
	return redirect(drain, sink, stream_move, error);
}

int drain_restart(struct drain *drain, struct sink *sink, struct error *error)
{
	return redirect(drain, sink, stream_restart, error);
}

int drain_extend(struct drain *drain, struct sink *sink, struct error *error)
{
	while (drain->count < drain->config.rings->count) {
		size_t index = drain->count;
		int ret = sink ? turn_stream(&drain->streams[index], sink, stream_move, error) : 0;

		if (ret)
			return ret;
		drain->count++;
		ret = workers_add(drain->workers, index, error);
		if (ret)
			return ret;
	}
	return 0;
}

int drain_flush(struct drain *drain, struct error *error)
{
	int worst = 0;

	for (size_t i = 0; i < drain->count; i++) {
		struct error found;
		bool full;
		int ret = flush(drain, &drain->streams[i], &full, &found);

		if (ret >= 0) {
			workers_rearm(drain->workers, i);
		} else if (!worst || ret == -ESTALE) {
			worst = ret;
			if (error)
				*error = found;
		}
	}
	return worst;
}

int drain_seal(struct drain *drain, struct error *error)
{
	int ret = 0;

	ring_set_catch_up(drain->config.rings);
	for (size_t i = 0; !ret && i < drain->count; i++) {
		const struct ring *ring = drain->streams[i].ring;
		struct ring_status status;
		struct ring_cut cut;

		ret = ring_status(ring, &status, error);
		if (!ret && status.open_size)
			ret = ring_cut(ring, true, &cut, error);
	}
	return ret;
}

int drain_end(struct drain *drain, struct error *error)
{
	int first = 0;

	workers_stop(drain->workers);
	for (size_t i = 0; !drain->config.rings->flight_recorder && i < drain->count; i++) {
		int ret = stream_end(&drain->streams[i], first ? NULL : error);

		if (!first)
			first = ret;
	}
	drain->bytes = 0;
	return first;
}

void drain_save(struct drain *drain, struct drain_memo *memos)
{
	for (size_t i = 0; i < drain->config.rings->count; i++) {
		struct stream *stream = &drain->streams[i];

		pthread_mutex_lock(&stream->lock);
		memos[i] = (struct drain_memo){ stream->opening, stream->unstored,
						stream->counted };
		pthread_mutex_unlock(&stream->lock);
	}
}

void drain_restore(struct drain *drain, const struct drain_memo *memos)
{
	const struct ring_set *set = drain->config.rings;

	for (size_t i = 0; i < drain->count; i++) {
		const struct rubato_packet_header *opening = &memos[i].opening;
		const struct ring *ring = ring_set_find(set, opening->channel, opening->cpu);
		struct stream *stream;

		if (!opening->magic || !ring)
			continue;
		stream = &drain->streams[ring - set->rings];
		pthread_mutex_lock(&stream->lock);
		stream->opening = memos[i].opening;
		stream->unstored = memos[i].unstored;
		stream->counted = memos[i].counted;
		pthread_mutex_unlock(&stream->lock);
	}
}

int drain_resume(struct drain *drain, size_t ring, struct sink *sink, u64 offset,
		 struct error *error)
{
	struct stream *stream = &drain->streams[ring];
	int ret;

	pthread_mutex_lock(&stream->lock);
	ret = stream->writer.sink ? 0 : stream_resume(stream, sink, offset, error);
	pthread_mutex_unlock(&stream->lock);
	return ret;
}

void drain_figures(const struct drain *drain, struct drain_figures *figures)
{
	u64 now = clock_ns(CLOCK_MONOTONIC_COARSE), oldest = now;

	for (size_t i = 0; i < drain->count; i++) {
		u64 since = drain->streams[i].busy_since;

		if (since)
			oldest = MIN(oldest, since);
	}
	*figures = (struct drain_figures){ workers_count(drain->workers), now - oldest,
					   drain->bytes };
}

u64 drain_unstored(const struct drain *drain, size_t ring)
{
	return drain->streams[ring].unstored;
}
