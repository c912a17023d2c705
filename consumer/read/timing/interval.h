/* SPDX-License-Identifier: MIT */
/* Arithmetic on ranges of nanoseconds, for this folder's own use. */
#ifndef RUBATO_TIMING_INTERVAL_H
#define RUBATO_TIMING_INTERVAL_H

#include <math.h>

#include "consumer/read/timing/segment.h"

/* The most that adjtimex() can slew: a tenth by the tick length, 500 ppm twice by the rest. */
#define SLEW_MAX 0.102
/* Keeps conversions from overflowing, whatever a damaged anchor holds. */
#define FAR 0x1p62

typedef struct rubato_interval interval;

static const interval anything = { 0, INFINITY };

/* Unlike fmin() and fmax(), these are one instruction each. */
static inline double least(double a, double b)
{
	return a < b ? a : b;
}

static inline double most(double a, double b)
{
	return a > b ? a : b;
}

static inline interval around(double middle, double margin)
{
	return (interval){ middle - margin, middle + margin };
}

static inline interval overlap(interval a, interval b)
{
	return (interval){ most(a.low, b.low), least(a.high, b.high) };
}

static inline interval hull(interval a, interval b)
{
	return (interval){ least(a.low, b.low), most(a.high, b.high) };
}

static inline interval plus(interval a, interval b)
{
	return (interval){ a.low + b.low, a.high + b.high };
}

static inline interval minus(interval a, interval b)
{
	return (interval){ a.low - b.high, a.high - b.low };
}

static inline u64 whole(double value)
{
	return value > 0 ? (s64)least(value, FAR) : 0;
}

static inline u64 whole_above(double value)
{
	return value < FAR ? whole(value) + 1 : RUBATO_ERROR_UNKNOWN;
}

#endif
