/* SPDX-License-Identifier: MIT */
#ifndef RUBATO_TIMING_DATE_H
#define RUBATO_TIMING_DATE_H

#include "common/types.h"

/*
 * Reads a date, a time of day or both, as people and logs write them, into nanoseconds since 1970.
 * Without a zone it is local time. A missing year or day is the one that brings it into the span
 * from `start` to `end`, or else nearest. Returns NULL, or why not, with the remedy.
 */
const char *date_parse(const char *text, s64 start, s64 end, s64 *wall);

#endif
