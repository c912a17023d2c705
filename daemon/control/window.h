/* SPDX-License-Identifier: MIT */
/* The newest packets of a trace that the daemon runs, as a trace that the reader can read. */
#ifndef RUBATO_CONTROL_WINDOW_H
#define RUBATO_CONTROL_WINDOW_H

#include "consumer/read/trace/trace.h"

struct window_reach {
	u64 time; /* every CPU's events are there up to this */
	bool final; /* the trace has stopped */
};

/* Waits for the first round. Closing the trace ends the connection. */
int window_open(const char *name, u64 since_ns, struct rubato_trace **trace,
		struct window_reach *reach, struct error *error);

/*
 * Drops the packets that end before the reach, and waits for the next round. The trace keeps its
 * schema, but needs a new reader. ECONNRESET: the daemon has hung up.
 */
int window_advance(struct rubato_trace *trace, struct window_reach *reach, struct error *error);

#endif
