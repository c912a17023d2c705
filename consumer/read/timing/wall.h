/* SPDX-License-Identifier: MIT */
/* The wall clock over the course of a trace. It differs from boot time only by its steps. */
#ifndef RUBATO_TIMING_WALL_H
#define RUBATO_TIMING_WALL_H

#include "common/types.h"

struct wall_step {
	u64 time;
	s64 offset; /* CLOCK_REALTIME less CLOCK_BOOTTIME, from then on */
};

/* At least one step, in the order of time. The first also holds for all that came before. */
struct wall_clock {
	const struct wall_step *steps;
	size_t count;
};

/* Another tracer's file need not tell the date. Its offset is then 0. */
static inline bool wall_is_known(const struct wall_clock *clock)
{
	return clock->count > 1 || clock->steps->offset;
}

/* Nanoseconds since 1970. */
s64 wall_from_boot(const struct wall_clock *clock, u64 time);

/*
 * The first and the last boot time at which the clock showed `wall`. They differ if it was set
 * back. If it skipped that time, both are the moment of the step. Negative before the boot.
 */
void wall_to_boot(const struct wall_clock *clock, s64 wall, s64 *first, s64 *last);

#endif
