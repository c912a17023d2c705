// SPDX-License-Identifier: MIT
#include "consumer/store/drain/stream.h"

#include <sys/param.h>

#include "consumer/base/clock.h"

/* Sub-buffers come back in steps, so that a slow write does not hold the whole ring. */
#define STEPS_PER_RING 4

static int release(struct stream *stream, u64 sequence, struct error *error)
{
	struct rubato_cursor cursor = { stream->writer.sink->chunk, stream->writer.stream.offset };

	return ring_release(stream->ring, sequence, 0, cursor, error);
}

static int store(struct stream *stream, u64 *next, u64 last, struct error *error)
{
	u32 step = MAX(1, stream->ring->geometry.subbuf_count / STEPS_PER_RING);
	int ret = writer_check(&stream->writer, error);

	while (!ret && *next <= last) {
		int count;

		stream->busy_since = clock_ns(CLOCK_MONOTONIC_COARSE);
		count = ring_store(stream->ring, *next, MIN(last, *next + step - 1),
				   &stream->writer, error);
		if (count < 0)
			return count;
		*next += count;
		ret = release(stream, *next - 1, error);
	}
	return ret;
}

static void aim(struct writer *writer, struct sink *sink, const struct ring *ring)
{
	writer_init(writer, sink, ring->channel, ring->cpu);
}

static int leave_chunk(struct stream *stream, u64 *next, struct error *error)
{
	int ret = store(stream, next, stream->edge.sequence, error);

	if (ret)
		return ret;
	return writer_put_edge(&stream->writer, &stream->edge, RUBATO_PACKET_CLOSING, error);
}

/* Each step is done once, however often a later one fails. */
static int cross(struct stream *stream, u64 *next, struct error *error)
{
	struct writer *writer = &stream->writer;
	int ret = 0;

	if (writer->sink != stream->next) {
		if (writer->sink)
			ret = leave_chunk(stream, next, error);
		if (ret)
			return ret;
		aim(writer, stream->next, stream->ring);
		stream->opening = stream->edge;
	}
	if (!writer->stream.offset)
		ret = writer_begin(writer, &stream->opening, 0, error);
	if (!ret)
		ret = release(stream, *next - 1, error);
	if (!ret)
		stream->next = NULL;
	return ret;
}

int stream_flush(struct stream *stream, struct error *error)
{
	struct ring_status status;
	int ret = ring_status(stream->ring, &status, error);
	u64 next = status.oldest;

	if (ret)
		return ret;
	if (!stream->writer.sink && !stream->next)
		return error_set(error, -ESTALE, "the open chunk was removed");
	stream->busy_since = clock_ns(CLOCK_MONOTONIC_COARSE);
	if (stream->next)
		ret = cross(stream, &next, error);
	if (!ret)
		ret = store(stream, &next, status.sealed, error);
	stream->busy_since = 0;
	if (ret)
		return ret;
	return (int)(status.sealed + 1 - status.oldest);
}

int stream_move(struct stream *stream, struct sink *sink, struct error *error)
{
	struct ring_cut cut;
	int ret;

	if (!stream->writer.sink && !stream->opening.magic)
		return stream_restart(stream, sink, error);
	ret = ring_cut(stream->ring, true, &cut, error);
	if (ret)
		return ret;
	stream->edge = cut.edge;
	stream->next = sink;
	return 0;
}

/* The edge between what has been released and what has not. */
static int find_position(const struct stream *stream, struct rubato_packet_header *edge,
			 struct error *error)
{
	struct ring_status status;
	struct ring_cut cut;
	int ret = ring_cut(stream->ring, false, &cut, error);

	if (!ret)
		ret = ring_status(stream->ring, &status, error);
	if (ret)
		return ret;
	if (status.oldest <= status.sealed)
		*edge = edge_before(ring_packet(stream->ring, status.oldest));
	else
		*edge = cut.partial.magic ? edge_before(&cut.partial) : cut.edge;
	return 0;
}

static bool is_intact(const struct stream *stream)
{
	return stream->writer.sink && stream->writer.stream.offset &&
	       writer_check(&stream->writer, NULL) != -ESTALE;
}

int stream_restart(struct stream *stream, struct sink *sink, struct error *error)
{
	int ret = find_position(stream, &stream->edge, error);

	if (ret)
		return ret;
	if (is_intact(stream)) {
		writer_put_edge(&stream->writer, &stream->edge, RUBATO_PACKET_CLOSING, NULL);
		stream->opening = stream->edge;
	} else if (!stream->opening.magic) {
		stream->opening = stream->edge; /* there was no chunk before */
	} else {
		/* Opened as the lost chunk was, the new one shows readers the gap as a loss. */
		stream->unstored += stream->edge.written -
				    MAX(stream->opening.written, stream->counted);
		stream->counted = stream->edge.written;
	}
	aim(&stream->writer, sink, stream->ring);
	stream->next = sink;
	return 0;
}

int stream_resume(struct stream *stream, struct sink *sink, u64 offset, struct error *error)
{
	struct rubato_packet_header position;
	struct writer writer;
	int ret;

	aim(&writer, sink, stream->ring);
	ret = find_position(stream, &position, error);
	if (ret)
		return ret;
	ret = writer_resume(&writer, offset, error);
	if (ret)
		return ret;
	writer.written = position.written;
	stream->writer = writer;
	sink->bytes += offset;
	return 0;
}

/* The output failed during a rotation. The new chunk gets the stream all the same, with its counts. */
static void cross_without_packets(struct stream *stream, struct error *error)
{
	struct writer successor;

	aim(&successor, stream->next, stream->ring);
	if (writer_begin(&successor, &stream->edge, 0, NULL))
		return;
	stream->unstored += writer_end(&stream->writer, &stream->edge, error);
	stream->writer = successor;
	stream->opening = stream->edge;
}

int stream_end(struct stream *stream, struct error *error)
{
	struct error closing = { 0 };
	struct ring_cut cut;
	int ret = ring_cut(stream->ring, true, &cut, error);

	if (ret)
		return ret;
	/* It is small, and gives the events that were stored their frequencies and their date. */
	stream->writer.urgent = stream->ring->channel == RUBATO_CHANNEL_FREQUENCY;
	ret = MIN(stream_flush(stream, error), 0);
	if (stream->next && stream->next != stream->writer.sink && is_intact(stream))
		cross_without_packets(stream, &closing);
	if (is_intact(stream))
		stream->unstored += writer_end(&stream->writer, &cut.edge, &closing);
	else
		stream->unstored += cut.edge.written -
				    MAX(stream->opening.written, stream->counted);
	stream->writer.sink = NULL;
	stream->next = NULL;
	if (ret || !closing.code)
		return ret;
	if (error)
		*error = closing;
	return closing.code;
}
