/* SPDX-License-Identifier: MIT */
#ifndef RUBATO_TRACE_LATE_CPUS_H
#define RUBATO_TRACE_LATE_CPUS_H

#include "daemon/trace/state.h"

/*
 * The keeper's. Takes on the rings that the module has made for CPUs that were plugged in, and names
 * them in the schema. After a failure, call it again.
 */
int late_cpus_adopt(struct trace *trace, struct error *error);

#endif
