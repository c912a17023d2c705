/* SPDX-License-Identifier: MIT */
#ifndef RUBATO_TIMING_WHEN_H
#define RUBATO_TIMING_WHEN_H

#include "consumer/read/timing/wall.h"

/*
 * Turns a moment as users type it into boot time, for a trace that runs from `start` to `end`:
 * seconds since boot, +TIME from the start, -TIME from the end, @SECONDS since 1970, or a date.
 * The result is negative if that was before the boot. Returns NULL, or why not, with the remedy.
 * Finding the clock takes a while, so it may be NULL: if it is needed, when_needs_clock is returned.
 */
extern const char when_needs_clock[];
const char *when_parse(const char *text, u64 start, u64 end, const struct wall_clock *clock,
		       s64 *time);

#endif
