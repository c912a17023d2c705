/* SPDX-License-Identifier: MIT */
/* All that Rubato's own tools need in order to read a trace. */
#ifndef RUBATO_READER_READER_H
#define RUBATO_READER_READER_H

#include "consumer/read/item/lane.h"
#include "consumer/read/item/selection.h"

DEFINE_CLEANUP(struct rubato_reader *, rubato_reader_free)

/* Adds an input to the merge, before the first item is read. It takes the lane, also on failure. */
int reader_add_lane(struct rubato_reader *reader, struct lane *lane);
/* For stream_lane_new(), where such a lane decodes packets. */
struct late_paths *reader_late_paths(struct rubato_reader *reader);

/*
 * For a trace that grows, before the first item is read. An item that `is_new` refuses is neither
 * given nor paired into a span. Spans that `earlier`, which may be NULL, left open stay open.
 */
typedef bool reader_gate(void *context, const struct rubato_item *item);
void reader_continue(struct rubato_reader *reader, struct rubato_reader *earlier,
		     reader_gate *is_new, void *context);

/* How many selected spans of a kind have crossed a loss or a pause so far. */
u64 reader_spans_left_out(const struct rubato_reader *reader, enum span_kind_id kind);

#endif
