/* SPDX-License-Identifier: MIT */
/* What sysfs says of a CPU's cpufreq policy, and how far that can be believed. */
#ifndef RUBATO_FTRACE_CPUFREQ_H
#define RUBATO_FTRACE_CPUFREQ_H

#include "common/payload.h"

/* All zeroes if it has none. */
struct cpufreq {
	u32 policy; /* the same for CPUs that change together */
	u32 khz; /* as last asked for, or 0 */
	u32 min_khz;
	u32 max_khz;
	u32 top_khz;
	enum rubato_frequency_source source;
};

void cpufreq_read(u32 cpu, struct cpufreq *cpufreq);

#endif
