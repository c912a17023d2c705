/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef RUBATO_KMOD_BACKLOG_H
#define RUBATO_KMOD_BACKLOG_H

#include <linux/math64.h>
#include <linux/time64.h>

#define RUBATO_BACKLOG 128

struct rubato_cpu_ring;

/* What a CPU's meter counted from `since` to `time`. */
struct rubato_reckoning {
	u64 since;
	u64 time;
	u64 busy_ns;
	u64 cycles;
};

/* Measurements that a flight recorder has no room for yet. */
struct rubato_backlog {
	s64 credit;
	u32 head; /* of the events ring, when the credit was last raised */
	u32 first;
	u32 count;
	struct rubato_reckoning items[RUBATO_BACKLOG];
};

/* 0 if the CPU has hardly run: the ratio would be mostly rounding. */
static inline u32 rubato_reckoning_khz(const struct rubato_reckoning *reckoning)
{
	if (reckoning->busy_ns < 10 * NSEC_PER_USEC)
		return 0;
	return mul_u64_u64_div_u64(reckoning->cycles, NSEC_PER_MSEC, reckoning->busy_ns);
}

static inline void rubato_reckoning_extend(struct rubato_reckoning *reckoning,
					   const struct rubato_reckoning *next)
{
	reckoning->time = next->time;
	reckoning->busy_ns += next->busy_ns;
	reckoning->cycles += next->cycles;
}

/* All take an events ring. The last two run on its CPU, one caller at a time. */
void rubato_backlog_init(struct rubato_cpu_ring *ring);
/* Reports a measurement, now or later. */
void rubato_backlog_add(struct rubato_cpu_ring *ring, const struct rubato_reckoning *reckoning);
void rubato_backlog_flush(struct rubato_cpu_ring *ring);

#endif
