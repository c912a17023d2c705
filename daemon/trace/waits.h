/* SPDX-License-Identifier: MIT */
/* The stacks of waits that have not ended. */
#ifndef RUBATO_TRACE_WAITS_H
#define RUBATO_TRACE_WAITS_H

#include "daemon/trace/state.h"

/*
 * Records them, if the trace runs and has the stacks of waits. It is due before a stop or a
 * snapshot, which are worth having without: so it only tells the listener of a failure.
 */
void waits_sweep(struct trace *trace);

#endif
