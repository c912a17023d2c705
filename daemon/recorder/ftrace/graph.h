/* SPDX-License-Identifier: MIT */
/* What a recorder asks of graph/, if the kernel's graph tracer is the source of its events. */
#ifndef RUBATO_FTRACE_GRAPH_H
#define RUBATO_FTRACE_GRAPH_H

#include "daemon/recorder/ftrace/ftrace.h"

/* In place of instance_create(), for the instance that has the events. */
int graph_tracer_make_instance(struct ftrace *ftrace, u64 buffer_size);
/* Once the instance is gone. It accepts NULL. */
void graph_tracer_free(struct graph_tracer *tracer);
/* Puts back the settings that a recorder which was killed has left. */
void graph_tracer_sweep(void);

#endif
