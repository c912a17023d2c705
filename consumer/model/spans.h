/* SPDX-License-Identifier: MIT */
/*
 * A span is an interval in the form of an event, for selecting and printing: at the time and on
 * the CPU of its end, with the task that waited as its context. Its first field is the duration,
 * and its error_ns is the sum of both ends'. It has the stack of the event that began it; but a wait has
 * the waiter's, and span:wakeup the waker's.
 */
#ifndef RUBATO_MODEL_SPANS_H
#define RUBATO_MODEL_SPANS_H

#include "consumer/base/text/outbuf.h"
#include "consumer/format/schema/pattern.h"
#include "consumer/model/intervals.h"
#include "consumer/model/kept_stack.h"

/* The event that began an interval. Names and late paths are plain strings in it. */
struct kept_event {
	u8 uuid[RUBATO_UUID_SIZE]; /* of its recording */
	u32 class_id;
	const struct schema_class *class; /* valid until model_move() */
	struct task task; /* of the interval, as it was then */
	struct kept_stack *stack; /* or NULL */
	size_t capacity;
	u8 fields[]; /* each as a u32 size and its bytes */
};

void kept_event_free(struct kept_event *kept);
struct field_value kept_field(const struct kept_event *kept, u32 index);

struct ended_span {
	struct rubato_item item;
	struct task task;
	struct who who;
	struct outbuf payload;
};

struct spans {
	unsigned int kinds; /* a bit for each that is made */
	unsigned int kept; /* and for each whose first event is kept */
	struct ended_span ended[SPAN_KINDS]; /* by the last item */
	u32 count;
	struct kept_event *end;
	const char *function; /* the name for the next span:function */
	const struct pattern_list *events; /* of the selection, which may name graphs; or NULL */
};

void spans_release(struct spans *spans);

static inline u64 span_duration(const struct rubato_item *span)
{
	return field_number(span, 0);
}

#endif
