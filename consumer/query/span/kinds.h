/* SPDX-License-Identifier: MIT */
/* Which events begin and end each kind of span: for the reader, and for triggers in the module. */
#ifndef RUBATO_SPAN_KINDS_H
#define RUBATO_SPAN_KINDS_H

#include <stdbool.h>

#define DISPLAY_DELIVERY "drm:drm_vblank_event_delivered"

enum span_kind_id {
	SPAN_WAKEUP,
	SPAN_RUNNABLE,
	SPAN_BLOCKED,
	SPAN_SYSCALL,
	SPAN_IRQ,
	SPAN_SOFTIRQ,
	SPAN_BLOCK,
	SPAN_MARK,
	SPAN_FRAME,
	SPAN_OFFCPU,
	SPAN_FUNCTION,
	SPAN_COUNTER, /* from a counter's last value to its next */
	SPAN_KINDS
};

enum span_role {
	SPAN_BEGINS,
	SPAN_BEGINS_UNLESS_OPEN,
	SPAN_ENDS,
	SPAN_CANCELS
};

/* What one sort of event does to the span with its key. An event's edges apply in order. */
struct span_edge {
	const char *events; /* a glob */
	enum span_role role;
	const char *key[2]; /* as an expression names fields; the second may be NULL */
	const char *condition; /* an expression, or NULL */
	bool waiter_is_key; /* the span is of the task whose tid is key[0], not of the context */
};

#define SPAN_EDGES_MAX 6

struct span_kind {
	const char *name; /* "span:wakeup" */
	const char
		*needs; /* the events to record for it, as for -e; NULL if the user must choose */
	/* If set, only ends with the same stem pair up, and a field of this name holds it. */
	const char *stem_field;
	const struct span_edge *edges; /* ends with one that has no events */
};

extern const struct span_kind span_kinds[SPAN_KINDS];

/* The GLOB of "graph:GLOB", or NULL for any other pattern. */
const char *span_graph_glob(const char *pattern);

/* A bit for each kind that the glob selects. It must start with "span", or be a graph. */
unsigned int span_kinds_matching(const char *glob);

#endif
