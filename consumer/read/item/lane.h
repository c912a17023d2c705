/* SPDX-License-Identifier: MIT */
/* A lane is one input of the merge: anything that gives items in time order. */
#ifndef RUBATO_ITEM_LANE_H
#define RUBATO_ITEM_LANE_H

#include "consumer/read/item/item.h"
#include "consumer/read/trace/late_path.h"

struct lane;
struct selector;

/* Takes events in no order and without their times, which is much quicker: see reader_sweep(). */
struct sweeper {
	/* Before those that follow this event on its CPU. Returns up to when it will take them. */
	u64 (*begin)(struct sweeper *sweeper, const struct rubato_item *event);
	/* The eight bytes before the payload can be read too. */
	int (*take)(struct sweeper *sweeper, const struct rubato_item *event);
	bool task_changed; /* set for it, and cleared by it */
};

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
	/*
	 * Optional: moves on over the usual events that follow the current one, up to that time. The
	 * sweeper, which may be NULL, gets those that the selector takes. The last becomes the item.
	 */
	int (*sweep)(struct lane *lane, u64 until, struct selector *selector,
		     struct sweeper *sweeper);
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
