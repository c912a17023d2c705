/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef RUBATO_KMOD_FREQUENCY_H
#define RUBATO_KMOD_FREQUENCY_H

#include "kmod/core/trace.h"

/* While there is any trace. */
int rubato_frequency_watch(void);
void rubato_frequency_unwatch(void);

/* For each trace, once it is on the list and before it leaves. */
void rubato_frequency_join(struct rubato_trace *trace);
void rubato_frequency_leave(struct rubato_trace *trace);

/* As cpufreq last reported it, or 0. */
u32 rubato_frequency_reported(unsigned int cpu);
/* The same, but 0 also if the hardware need not keep to that. */
u32 rubato_frequency_known(const struct rubato_trace *trace, unsigned int cpu);

/* These write into the frequency channel of one trace, or of all, from any context. */
void rubato_frequency_report(struct rubato_trace *trace, u32 id, const void *data, u32 size);
void rubato_frequency_report_all(u32 id, const void *data, u32 size);
void rubato_frequency_report_pause(struct rubato_trace *trace, bool paused);
void rubato_frequency_restate(struct rubato_trace *trace);

/* Reports if the wall clock has been set since the last call. Not under the timekeeper's lock. */
void rubato_frequency_check_wall_clock(void);

#endif
