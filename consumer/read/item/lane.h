/* SPDX-License-Identifier: MIT */
/* A lane is one input of the merge: anything that gives items in time order. */
#ifndef RUBATO_ITEM_LANE_H
#define RUBATO_ITEM_LANE_H

#include "consumer/read/item/item.h"
#include "consumer/read/trace/late_path.h"

struct lane;

struct lane_ops {
	/* Returns 1 with lane->item filled in, or 0 at the end. */
	int (*next)(struct lane *lane);
	/* Goes to `time` or somewhere before it. */
	void (*seek)(struct lane *lane, u64 time);
	/* Optional: adds the late paths of the packet after the current one. */
	int (*scout)(struct lane *lane);
	/* Optional: adds the current packet's remaining events to *count, and passes them over. */
	void (*skip)(struct lane *lane, u64 *count);
	void (*free)(struct lane *lane);
};

struct lane {
	const struct lane_ops *ops;
	struct rubato_item item;
	bool by_counter; /* it shares one counter with all other lanes that say so */
};

/* Decodes one stream. NULL if memory is short. */
struct lane *stream_lane_new(const struct rubato_trace *trace, const struct trace_stream *stream,
			     size_t window, struct late_paths *late);

#endif
