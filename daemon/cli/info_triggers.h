/* SPDX-License-Identifier: MIT */
#ifndef RUBATO_CLI_INFO_TRIGGERS_H
#define RUBATO_CLI_INFO_TRIGGERS_H

#include "consumer/reader/trace.h"

/* Prints the triggers that fired in a trace: as lines of text, or as one more key of an object. */
int info_triggers_print(const struct rubato_trace *trace, bool json);

#endif
