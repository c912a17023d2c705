/* SPDX-License-Identifier: MIT */
#ifndef RUBATO_TRACE_SYSTEM_H
#define RUBATO_TRACE_SYSTEM_H

#include "consumer/format/schema/system_file.h"
#include "daemon/trace/state.h"

/*
 * Stores what reports need and events do not say, under SYSTEM_START_PATH or SYSTEM_END_PATH.
 * A trace is whole without it, so a failure is left for the writing of packets to find.
 */
void system_store(struct trace *trace, struct sink *sink, const char *path);

#endif
