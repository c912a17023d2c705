/* SPDX-License-Identifier: MIT */
/* Turns a flight recorder's fired trigger into a snapshot. For the keeper, but for the counts. */
#ifndef RUBATO_TRACE_TRIGGERS_H
#define RUBATO_TRACE_TRIGGERS_H

#include "common/rules.h"
#include "daemon/trace/state.h"

/* Before the trace starts. */
int triggers_arm(struct trace *trace, struct error *error);

/* Takes the snapshot if one is due. *due is when to call again, or CLOCK_NEVER if none has fired. */
int triggers_serve(struct trace *trace, u64 *due, struct error *error);

/* Zeroes, for a trace without triggers. */
void triggers_status(const struct trace *trace, struct rubato_trigger_status *status);

#endif
