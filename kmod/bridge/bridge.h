/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef RUBATO_KMOD_BRIDGE_H
#define RUBATO_KMOD_BRIDGE_H

#include "common/bridge.h"
#include "kmod/core/trace.h"

/* With trace->lock held, or by the trace's last user. Wait between stopping and freeing. */
int rubato_bridge_prepare(struct rubato_trace *trace);
int rubato_bridge_enable(struct rubato_trace *trace, const struct rubato_enable_bridge *request);
int rubato_bridge_profile(struct rubato_trace *trace, const struct rubato_enable_profile *request);
int rubato_bridge_next(struct rubato_trace *trace, struct rubato_next_bridged *next);
bool rubato_bridge_has(const struct rubato_trace *trace, u32 id);
void rubato_bridge_stop(struct rubato_trace *trace);
void rubato_bridge_free(struct rubato_trace *trace);

/* Brings the marks for BPF programs up to date. */
void rubato_bridge_look(struct rubato_trace *trace);

/* From hotplug callbacks: a CPU starts on its way up or down, and arrives. */
void rubato_bridge_cpu_moves(struct rubato_trace *trace, unsigned int cpu);
void rubato_bridge_cpu_returned(struct rubato_trace *trace, unsigned int cpu);
void rubato_bridge_cpu_gone(struct rubato_trace *trace, unsigned int cpu);

#endif
