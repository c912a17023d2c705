/* SPDX-License-Identifier: MIT */
/* --survive-reset: the reserved RAM, and the trace that an earlier boot has left there. */
#ifndef RUBATO_TRACE_SURVIVAL_H
#define RUBATO_TRACE_SURVIVAL_H

#include "daemon/trace/state.h"

/* Before the trace has buffers, which are then made there. */
int survival_claim(struct trace *trace, struct error *error);

/*
 * Stores what is there in the trace's output, which it claims for that, and only then clears it.
 * A trace that starts early has no output yet, and fails if there is anything.
 */
int survival_store(struct trace *trace, struct error *error);

/* For the ENOSPC of rings or a schema that the region has no room for. */
int survival_explain_size(const struct trace *trace, struct error *error);

#endif
