/* SPDX-License-Identifier: MIT */
/*
 * Each selected CPU's real frequency and its limits over the selected time: first as they stood at
 * its start, then every change. The channel's restatements of what is known are left out, and so
 * are the kernel's requests where the hardware need not keep to them. A measurement holds for the
 * time that it was taken over, and no longer. Where records are missing, no report holds.
 */
#ifndef RUBATO_FREQUENCY_SPEEDS_H
#define RUBATO_FREQUENCY_SPEEDS_H

#include "consumer/read/reader/reader.h"

struct speed {
	u64 time;
	u32 cpu;
	u32 khz; /* 0 if unknown, as are the next three */
	u32 min_khz;
	u32 max_khz;
	u32 top_khz; /* max_khz while nothing caps the CPU */
	bool measured; /* then a khz of 0 means that the CPU hardly ran */
	double awake; /* if measured: the share of the time that khz is about */
	bool new_khz;
	bool new_limits;
};

struct speeds;

/* Of the selection, only its CPUs and times count. */
int speeds_new(const struct rubato_trace *trace, const struct rubato_selection *selection,
	       struct speeds **speeds);
void speeds_free(struct speeds *speeds);
DEFINE_CLEANUP(struct speeds *, speeds_free)

/* Returns 1 with the next one if that is no later than `until`, or else 0. */
int speeds_next(struct speeds *speeds, u64 until, struct speed *speed);
/* There is none before this time. */
u64 speeds_due(const struct speeds *speeds);

#endif
