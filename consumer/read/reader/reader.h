/* SPDX-License-Identifier: MIT */
/* All that Rubato's own tools need in order to read a trace. */
#ifndef RUBATO_READER_READER_H
#define RUBATO_READER_READER_H

#include "consumer/read/item/lane.h"
#include "consumer/read/item/selection.h"

DEFINE_CLEANUP(struct rubato_reader *, rubato_reader_free)

/* Pairs a reader's items into spans. It is the model, which readers know only as this. */
struct span_maker {
	/* Takes every item, selected or not, in order. */
	int (*feed)(struct span_maker *maker, const struct rubato_item *item);
	/* The spans that the last item ended, and then NULL. Each is valid until the next feed. */
	struct rubato_item *(*next)(struct span_maker *maker);
	/* Forgets the open ones, before feeding from the start again. */
	void (*reset)(struct span_maker *maker);
	/* The trace grows. `earlier` has read it so far, or is NULL. Both traces are open. */
	void (*take_over)(struct span_maker *maker, struct span_maker *earlier);
	void (*free)(struct span_maker *maker);
};

/* As rubato_reader_new(), with spans only if it has their maker. It takes that, also on failure. */
int reader_new(const struct rubato_trace *trace, const struct rubato_selection *selection,
	       struct span_maker *spans, struct rubato_reader **reader);

/*
 * For a trace that grows, before the first item is read. An item that `is_new` refuses is neither
 * given nor paired into a span. Spans that `earlier`, which may be NULL, left open stay open.
 * Once it takes an event, it must take the later ones of that CPU up to `reach`.
 */
typedef bool reader_gate(void *context, const struct rubato_item *item);
void reader_continue(struct rubato_reader *reader, struct rubato_reader *earlier,
		     reader_gate *is_new, void *context, u64 reach);

/*
 * From now on most of the selected events go to the sweeper, instead of being given. Each of those
 * is within the window, and no later than the sweeper said. It has no effect on a reader of spans.
 */
void reader_sweep(struct rubato_reader *reader, struct sweeper *sweeper);

#endif
