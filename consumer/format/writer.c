// SPDX-License-Identifier: MIT
#include "consumer/format/writer.h"

#include "consumer/store/sink/space.h"

void writer_init(struct writer *writer, struct sink *sink, const struct ring *ring, u64 offset)
{
	*writer = (struct writer){
		.sink = sink,
		.stream = { ring->channel, ring->cpu, offset, .handle = -1 },
	};
}

int writer_open(struct writer *writer, struct error *error)
{
	struct sink *sink = writer->sink;

	return sink->ops->open ? sink->ops->open(sink, &writer->stream, error) : 0;
}

int writer_check(const struct writer *writer, struct error *error)
{
	struct sink *sink = writer->sink;

	if (!sink->ops->check || !writer->stream.offset)
		return 0;
	return sink->ops->check(sink, &writer->stream, error);
}

static u64 size_of(const struct iovec *packets, int count)
{
	u64 bytes = 0;

	for (int i = 0; i < count; i++)
		bytes += packets[i].iov_len;
	return bytes;
}

static int append_if_room(struct writer *writer, const struct iovec *packets, int count,
			  struct error *error)
{
	struct sink *sink = writer->sink;
	u64 bytes = size_of(packets, count);
	int ret;

	if (!sink->space || writer->urgent || bytes == sizeof(struct rubato_packet_header))
		return sink->ops->append(sink, &writer->stream, packets, count, error);
	if (space_begin_write(sink->space, bytes, NULL)) {
		count = 1;
		bytes = packets->iov_len;
		ret = space_begin_write(sink->space, bytes, error);
		if (ret)
			return ret;
	}
	ret = sink->ops->append(sink, &writer->stream, packets, count, error);
	space_end_write(sink->space, bytes);
	return ret;
}

int writer_append(struct writer *writer, const struct iovec *packets, int count,
		  struct error *error)
{
	struct sink *sink = writer->sink;
	int stored = append_if_room(writer, packets, count, error);
	const struct rubato_packet_header *last;
	u64 bytes;

	if (stored < 0)
		return stored;
	if (sink->tap)
		sink->tap->see(sink->tap, packets, stored);
	bytes = size_of(packets, stored);
	writer->stream.offset += bytes;
	sink->bytes += bytes;

	last = packets[stored - 1].iov_base;
	if (!(last->flags & RUBATO_PACKET_CLOSING))
		writer->written = last->written;
	writer->last_size = last->events ? rubato_packet_size(last) : 0;
	writer->last_events = last->events;
	return stored;
}

int writer_put_edge(struct writer *writer, const struct rubato_packet_header *edge, u16 flags,
		    struct error *error)
{
	struct rubato_packet_header packet = *edge;
	int ret;

	packet.flags = flags;
	packet.checksum = rubato_packet_checksum(&packet);
	ret = writer_append(writer, &(struct iovec){ &packet, sizeof(packet) }, 1, error);
	return ret < 0 ? ret : 0;
}

u64 writer_end(struct writer *writer, const struct rubato_packet_header *edge, struct error *error)
{
	int ret = writer_put_edge(writer, edge, RUBATO_PACKET_CLOSING, error);

	if ((ret == -ENOSPC || ret == -EDQUOT || ret == -EFBIG) && writer->last_size &&
	    writer->sink->ops->open) {
		writer->stream.offset -= writer->last_size;
		if (!writer_open(writer, NULL)) {
			writer->sink->bytes -= writer->last_size;
			writer->written -= writer->last_events;
			writer_put_edge(writer, edge, RUBATO_PACKET_CLOSING, NULL);
		}
	}
	return edge->written - writer->written;
}
