/* SPDX-License-Identifier: MIT */
#ifndef RUBATO_TRACE_BUFFERS_H
#define RUBATO_TRACE_BUFFERS_H

#include "daemon/trace/state.h"

/* Creates the trace in the module, as its options say, and fills in its description. */
int buffers_create(struct trace *trace, struct error *error);

#endif
