// SPDX-License-Identifier: MIT
#include "consumer/format/writer.h"

#include <assert.h>
#include <stdlib.h>

void writer_init(struct writer *writer, struct sink *sink, enum rubato_channel channel, u32 cpu)
{
	*writer = (struct writer){ .sink = sink, .stream = { channel, cpu, .handle = -1 } };
}

int writer_resume(struct writer *writer, u64 offset, struct error *error)
{
	struct sink *sink = writer->sink;

	writer->stream.offset = offset;
	return sink->ops->open ? sink->ops->open(sink, &writer->stream, error) : 0;
}

int writer_begin(struct writer *writer, const struct rubato_packet_header *edge, u16 flags,
		 struct error *error)
{
	int ret = writer_resume(writer, 0, error);

	if (ret)
		return ret;
	return writer_put_edge(writer, edge, RUBATO_PACKET_OPENING | flags, error);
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
	struct sink_room *room = sink->room;
	u64 bytes = size_of(packets, count);
	int ret;

	if (!room || writer->urgent || bytes == sizeof(struct rubato_packet_header))
		return sink->ops->append(sink, &writer->stream, packets, count, error);
	if (room->begin_write(room, bytes, NULL)) {
		count = 1;
		bytes = packets->iov_len;
		ret = room->begin_write(room, bytes, error);
		if (ret)
			return ret;
	}
	ret = sink->ops->append(sink, &writer->stream, packets, count, error);
	room->end_write(room, bytes);
	return ret;
}

static int append(struct writer *writer, const struct iovec *packets, int count,
		  struct error *error)
{
	struct sink *sink = writer->sink;
	int stored = append_if_room(writer, packets, count, error);
	const struct rubato_packet_header *last;
	u64 bytes;

	if (stored < 0)
		return stored;
	assert(stored && stored <= count);
	if (sink->tap)
		sink->tap->see(sink->tap, packets, stored);
	bytes = size_of(packets, stored);
	writer->stream.offset += bytes;
	sink->bytes += bytes;
	if (!sink->has_records && bytes > stored * sizeof(*last))
		sink->has_records = true;

	last = packets[stored - 1].iov_base;
	if (!(last->flags & RUBATO_PACKET_CLOSING))
		writer->written = last->written;
	writer->last_size = last->events ? rubato_packet_size(last) : 0;
	writer->last_events = last->events;
	return stored;
}

int writer_append(struct writer *writer, const struct iovec *packets, int count,
		  struct error *error)
{
	struct sink_editor *editor = writer->sink->editor;
	struct iovec edited;
	int ret;

	if (!editor || writer->stream.channel != RUBATO_CHANNEL_EVENTS)
		return append(writer, packets, count, error);
	ret = editor->edit(editor, writer->sink, packets, &edited);
	if (ret < 0)
		return error_no_memory(error);
	if (!ret)
		return append(writer, packets, 1, error);
	ret = append(writer, &edited, 1, error);
	free(edited.iov_base);
	return ret;
}

int writer_put(struct writer *writer, const struct rubato_packet_header *packet,
	       struct error *error)
{
	struct iovec bytes = { (void *)packet, rubato_packet_size(packet) };
	int ret = writer_append(writer, &bytes, 1, error);

	return ret < 0 ? ret : 0;
}

int writer_put_edge(struct writer *writer, const struct rubato_packet_header *edge, u16 flags,
		    struct error *error)
{
	struct rubato_packet_header packet = *edge;

	packet.flags = flags;
	packet.checksum = rubato_packet_checksum(&packet);
	return writer_put(writer, &packet, error);
}

u64 writer_end(struct writer *writer, const struct rubato_packet_header *edge, struct error *error)
{
	int ret = writer_put_edge(writer, edge, RUBATO_PACKET_CLOSING, error);
	bool is_full = ret == -ENOSPC || ret == -EDQUOT || ret == -EFBIG;

	if (is_full && writer->last_size && writer->sink->ops->open &&
	    !writer_resume(writer, writer->stream.offset - writer->last_size, NULL)) {
		writer->sink->bytes -= writer->last_size;
		writer->written -= writer->last_events;
		writer_put_edge(writer, edge, RUBATO_PACKET_CLOSING, NULL);
	}
	return edge->written - writer->written;
}
