/* SPDX-License-Identifier: MIT */
#ifndef RUBATO_READ_INFO_TRIGGERS_H
#define RUBATO_READ_INFO_TRIGGERS_H

#include "consumer/base/text/json_write.h"
#include "consumer/read/trace/trace.h"

/* Whether one may have fired. Finding out takes a pass over the events. */
bool info_triggers_possible(const struct rubato_trace *trace);

/* Prints the triggers that fired in a trace: as a key of the open object, or without one as text. */
int info_triggers_print(const struct rubato_trace *trace, struct json *json);

#endif
