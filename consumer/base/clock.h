/* SPDX-License-Identifier: MIT */
#ifndef RUBATO_BASE_CLOCK_H
#define RUBATO_BASE_CLOCK_H

#include <time.h>

#include "common/types.h"

#define NS_PER_SECOND 1000000000ULL

#define CLOCK_NEVER (~0ULL)

/* How far this process's time namespace sets CLOCK_BOOTTIME ahead of the machine's own. */
s64 clock_boot_shift(void);

/* CLOCK_BOOTTIME is the machine's own, as in events, also in a time namespace. */
static inline u64 clock_ns(clockid_t clock)
{
	s64 shift = clock == CLOCK_BOOTTIME ? clock_boot_shift() : 0;
	struct timespec now;

	clock_gettime(clock, &now);
	return now.tv_sec * NS_PER_SECOND + now.tv_nsec - shift;
}

static inline struct timespec clock_timespec(u64 ns)
{
	return (struct timespec){ ns / NS_PER_SECOND, ns % NS_PER_SECOND };
}

#endif
