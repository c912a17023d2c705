/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef RUBATO_KMOD_PLUG_H
#define RUBATO_KMOD_PLUG_H

#include "kmod/core/trace.h"

/*
 * With the hotplug lock held: a CPU is about to come online, or is online and may be newer than
 * the trace. If it has no rings and cannot get any, a stretch is open until it has gone again.
 */
void rubato_plug_admit(struct rubato_trace *trace, unsigned int cpu);
void rubato_plug_gone(struct rubato_trace *trace, unsigned int cpu);

#endif
