/* SPDX-License-Identifier: MIT */
#ifndef RUBATO_BASE_CLOCK_H
#define RUBATO_BASE_CLOCK_H

#include <time.h>

#include "common/types.h"

#define NS_PER_SECOND 1000000000ULL

#define CLOCK_NEVER (~0ULL)

static inline u64 clock_ns(clockid_t clock)
{
	struct timespec now;

	clock_gettime(clock, &now);
	return now.tv_sec * NS_PER_SECOND + now.tv_nsec;
}

static inline struct timespec clock_timespec(u64 ns)
{
	return (struct timespec){ ns / NS_PER_SECOND, ns % NS_PER_SECOND };
}

#endif
