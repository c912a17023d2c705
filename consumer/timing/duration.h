/* SPDX-License-Identifier: MIT */
#ifndef RUBATO_TIMING_DURATION_H
#define RUBATO_TIMING_DURATION_H

#include "common/types.h"

#define NS_PER_SECOND 1000000000LL

/*
 * Reads a length of time such as "2.5", "300ms", "1m30s" or "2 hours", exactly. A bare number is
 * seconds. EINVAL: it is none. ERANGE: it is more than 292 years. EDOM: a comma, as in "1,500",
 * may mark either decimals or thousands.
 */
int duration_parse(const char *text, u64 *ns);

#endif
