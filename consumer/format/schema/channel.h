/* SPDX-License-Identifier: MIT */
/*
 * A trace may have one channel beside its recorder's two. It holds the records of the kernel's
 * graph tracer, and its counter is CLOCK_BOOTTIME whatever the trace's is.
 */
#ifndef RUBATO_SCHEMA_CHANNEL_H
#define RUBATO_SCHEMA_CHANNEL_H

#include "common/packet.h"

#define CHANNEL_GRAPH RUBATO_CHANNELS
#define STREAM_CHANNELS (CHANNEL_GRAPH + 1)

#define GRAPH_ENTRY "ftrace:funcgraph_entry"
#define GRAPH_EXIT "ftrace:funcgraph_exit"

/* Whether its records count as the trace's events. */
static inline bool channel_has_events(u32 channel)
{
	return channel != RUBATO_CHANNEL_FREQUENCY;
}

#endif
