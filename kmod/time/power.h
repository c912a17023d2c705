/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef RUBATO_KMOD_POWER_H
#define RUBATO_KMOD_POWER_H

#include "kmod/core/trace.h"

/* While there is any trace. */
int rubato_power_watch(void);
void rubato_power_unwatch(void);

/* For each trace, once it is on the list and before it leaves. */
int rubato_power_join(struct rubato_trace *trace);
void rubato_power_leave(struct rubato_trace *trace);

/* False from early in a CPU's way down until late in its way up. */
bool rubato_power_online(unsigned int cpu);
/* True while the kernel's clocks may be stopped for a suspend. */
bool rubato_power_frozen(void);

#endif
