/* SPDX-License-Identifier: MIT */
#ifndef RUBATO_READ_INFO_STRETCHES_H
#define RUBATO_READ_INFO_STRETCHES_H

#include "consumer/read/trace/trace.h"

/* Prints where the trace is incomplete: as rows, or as a further key of an open JSON object. */
int info_stretches_print(const struct rubato_trace *trace, bool json);

#endif
