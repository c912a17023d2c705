/* SPDX-License-Identifier: MIT */
/* What the kernel withholds from a trace. Any thread may make these calls. */
#ifndef RUBATO_TRACE_INCOMPLETE_H
#define RUBATO_TRACE_INCOMPLETE_H

#include "daemon/trace/state.h"

/*
 * Counts and marks the hits that the trace's kprobes have missed since the last call. Call it
 * before a change of state, and before anything is cut from the rings.
 */
void incomplete_count_kprobes(struct trace *trace);

/* Fills in `incomplete`, `withheld` and `blind_spot`. */
void incomplete_status(struct trace *trace, struct trace_status *status);

#endif
