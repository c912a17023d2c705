/* SPDX-License-Identifier: MIT */
/*
 * Pairs events into spans. A span is an item like an event, at the time and on the CPU of its end,
 * with the waiting task as its context. Its first field is the duration, and its error_ns is the
 * sum of both ends'.
 */
#ifndef RUBATO_MODEL_SPANS_H
#define RUBATO_MODEL_SPANS_H

#include "consumer/read/item/item.h"

/* Open at once, of all kinds. Any more are left out. */
#define SPANS_OPEN_MAX (1 << 20)

struct spans;

/* `kinds` has a bit for each enum span_kind_id. */
int spans_new(const struct rubato_trace *trace, unsigned int kinds, struct spans **spans);
void spans_free(struct spans *spans);
DEFINE_CLEANUP(struct spans *, spans_free)

/* Takes every item of the events channel, in order. */
int spans_feed(struct spans *spans, const struct rubato_item *item);
/* The spans that the last item ended, and then NULL. Each is valid until the next feed. */
struct rubato_item *spans_next(struct spans *spans);
/* Forgets the open ones, before feeding from the start again. */
void spans_reset(struct spans *spans);
/* Moves the open ones to a new table, for the same trace as it has grown. Both traces are open. */
void spans_hand_over(struct spans *from, struct spans *to);

/* How many of a kind crossed a loss or a pause, so far. */
u64 spans_left_out(const struct spans *spans, enum span_kind_id kind);

#endif
