/* SPDX-License-Identifier: MIT */
/* Prints the graph tracer's records as nested calls, and all else as the printer does. */
#ifndef RUBATO_TEXT_NESTING_H
#define RUBATO_TEXT_NESTING_H

#include "consumer/present/text/frames.h"
#include "consumer/present/text/printer.h"
#include "consumer/read/item/selection.h"

#define NESTING_HEAD_SIZE 256

/* Starts zeroed, but for the first two. A line waits here until the next item shows its form. */
struct nesting {
	struct printer *printer;
	struct outbuf *output;

	enum {
		NESTING_NOTHING,
		NESTING_ENTRY,
		NESTING_EXIT,
		NESTING_LEAF /* both, with nothing between them */
	} held;
	s32 tid;
	int cpu;
	u64 address;
	u32 depth;
	char head[NESTING_HEAD_SIZE + 1];
	char name[FRAMES_SYMBOL_SIZE + 1];
};

#if HAVE_ANALYSIS
/* Whether the selection takes calls to nest. It must then take span:function too, for durations. */
bool nesting_suits(const struct rubato_trace *trace, const struct rubato_selection *selection);

/* In place of printer_put(). */
int nesting_put(struct nesting *nesting, const struct rubato_item *item);
/* Before anything else is written, and at the end. */
int nesting_flush(struct nesting *nesting);
#else
/* A small build prints the records as it does any event. */
#define nesting_suits(trace, selection) false
#define nesting_put(nesting, item) printer_put((nesting)->printer, item)
#define nesting_flush(nesting) 0
#endif

#endif
