// SPDX-License-Identifier: MIT
#include "consumer/format/edge.h"

struct rubato_packet_header edge_before(const struct rubato_packet_header *packet)
{
	struct rubato_packet_header edge = *packet;

	rubato_packet_set_size(&edge, sizeof(edge));
	edge.sequence--;
	edge.written -= edge.events;
	edge.events = 0;
	edge.end = edge.begin;
	return edge;
}

struct rubato_packet_header edge_after(const struct rubato_packet_header *packet)
{
	struct rubato_packet_header edge = *packet;

	rubato_packet_set_size(&edge, sizeof(edge));
	edge.events = 0;
	edge.begin = edge.end;
	return edge;
}

struct rubato_packet_header edge_at_start(const struct schema_description *trace,
					  enum rubato_channel channel, u32 cpu)
{
	struct rubato_packet_header edge = {
		.magic = RUBATO_PACKET_MAGIC,
		.channel = channel,
		.version = RUBATO_FORMAT_VERSION,
		.cpu = cpu,
		.begin = { .counter = trace->anchor_counter, .boot_ns = trace->anchor_boot_ns },
	};

	memcpy(edge.uuid, trace->uuid, sizeof(edge.uuid));
	rubato_packet_set_size(&edge, sizeof(edge));
	edge.end = edge.begin;
	return edge;
}
