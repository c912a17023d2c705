/* SPDX-License-Identifier: MIT */
/* An event's stacks, kept as they were recorded, so that only those that are shown get named. */
#ifndef RUBATO_MODEL_KEPT_STACK_H
#define RUBATO_MODEL_KEPT_STACK_H

#include "consumer/read/item/item.h"

/* The events that bring the stacks of a long wait. */
#define WAIT_STACK "rubato:wait_stack"
#define WAKER_STACK "rubato:waker_stack"

struct kept_stack {
	const struct trace_stream *stream; /* valid until model_move() */
	u64 time;
	struct task task; /* whose stack it is */
	u32 size; /* 0 if the event had none */
	u32 capacity;
	u8 records[];
};

/* Replaces *kept, which starts as NULL and needs free(). Returns 0 or -ENOMEM. */
int kept_stack_take(struct kept_stack **kept, const struct rubato_item *event,
		    const struct task *task);

/* Both accept NULL. */
static inline void kept_stack_empty(struct kept_stack *kept)
{
	if (kept)
		kept->size = 0;
}

static inline const struct kept_stack *kept_stack_if_any(const struct kept_stack *kept)
{
	return kept && kept->size ? kept : NULL;
}

/* For item_stack() and item_stack_cut(), and nothing else. */
static inline struct rubato_item kept_stack_item(const struct kept_stack *kept)
{
	return (struct rubato_item){
		.kind = RUBATO_ITEM_EVENT,
		.stamp.time = kept->time,
		.task = &kept->task,
		.stream = kept->stream,
		.payload = kept->records,
		.attached_size = kept->size,
	};
}

#endif
