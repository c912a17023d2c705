/* SPDX-License-Identifier: MIT */
#ifndef RUBATO_TRACE_DESCRIBE_H
#define RUBATO_TRACE_DESCRIBE_H

#include "daemon/trace/state.h"

/* Tells the schema about this machine and this trace, whose rings are open. */
int describe_trace(struct trace *trace, struct error *error);

/* Whether the schema lists every CPU that has an events ring by now, and making it so. */
bool describe_has_every_cpu(const struct trace *trace);
int describe_cpus(struct trace *trace, struct error *error);

/* Makes the side files from the schema. The JSON comes first. */
int describe_files(struct trace *trace, struct error *error);

#endif
