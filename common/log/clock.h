/* SPDX-License-Identifier: MIT */
/*
 * A thread's view of CLOCK_BOOTTIME. Reading that clock costs twice what the CPU's counter does,
 * so it is read once in a quarter of a millisecond, and the counter times the messages between.
 */
#ifndef RUBATO_COMMON_LOG_CLOCK_H
#define RUBATO_COMMON_LOG_CLOCK_H

#include "common/types.h"

struct log_clock {
	u64 origin; /* the counter when the clock was last read */
	u64 window; /* for how many cycles that reading serves; 0 if the counter cannot be used */
	u64 scale; /* nanoseconds per cycle, times 2^32 */
	u64 rate_counter, rate_ns; /* where the next measurement of the scale starts */
};

static inline u64 log_counter(void)
{
#if defined(__x86_64__) || defined(__i386__)
	return __builtin_ia32_rdtsc();
#elif defined(__aarch64__)
	u64 counter;

	__asm__ volatile("mrs %0, cntvct_el0" : "=r"(counter));
	return counter;
#else
	return 0;
#endif
}

/* Decides whether the counter can be trusted here. */
void log_clock_setup(void);

u64 log_clock_now(void);

/* Returns the time, and makes it the clock's origin. */
u64 log_clock_anchor(struct log_clock *clock);

#endif
