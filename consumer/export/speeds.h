/* SPDX-License-Identifier: MIT */
/*
 * Each selected CPU's frequency and limits over the selected time: first as they stood at its
 * start, then every change. The channel's restatements of what is known are left out.
 */
#ifndef RUBATO_EXPORT_SPEEDS_H
#define RUBATO_EXPORT_SPEEDS_H

#include "consumer/reader/reader.h"

struct speed {
	u64 time;
	u32 cpu;
	u32 khz; /* 0 if unknown, as are the limits */
	u32 min_khz;
	u32 max_khz;
	bool new_khz;
	bool new_limits;
};

struct speeds;

/* Of the selection, only its CPUs and times count. It must outlive the result. */
int speeds_new(const struct rubato_trace *trace, const struct rubato_selection *selection,
	       struct speeds **speeds);
void speeds_free(struct speeds *speeds);
DEFINE_CLEANUP(struct speeds *, speeds_free)

/* Returns 1 with the next one if that is no later than `until`, or else 0. */
int speeds_next(struct speeds *speeds, u64 until, struct speed *speed);

#endif
