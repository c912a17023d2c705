/* SPDX-License-Identifier: MIT */
/*
 * An edge is an empty packet, which has a stream's counts and an anchor at one moment. With a flag
 * it opens or closes the stream. These have no flags of their own, and no checksum yet.
 */
#ifndef RUBATO_FORMAT_EDGE_H
#define RUBATO_FORMAT_EDGE_H

#include "consumer/format/schema/schema.h"

struct rubato_packet_header edge_before(const struct rubato_packet_header *packet);
struct rubato_packet_header edge_after(const struct rubato_packet_header *packet);
/* For a stream that has no packet. */
struct rubato_packet_header edge_at_start(const struct schema_description *trace,
					  enum rubato_channel channel, u32 cpu);

#endif
