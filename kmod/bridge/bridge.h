/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef RUBATO_KMOD_BRIDGE_H
#define RUBATO_KMOD_BRIDGE_H

#include "common/bridge.h"
#include "kmod/core/trace.h"

#ifdef CONFIG_PERF_EVENTS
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
#else
#define rubato_bridge_prepare(trace) (-EOPNOTSUPP)
#define rubato_bridge_enable(trace, request) (-EOPNOTSUPP)
#define rubato_bridge_profile(trace, request) (-EOPNOTSUPP)
#define rubato_bridge_next(trace, next) (-ENOENT)
#define rubato_bridge_has(trace, id) false
#define rubato_bridge_stop(trace) ((void)0)
#define rubato_bridge_free(trace) ((void)0)
#define rubato_bridge_look(trace) ((void)0)
#define rubato_bridge_cpu_moves(trace, cpu) ((void)0)
#define rubato_bridge_cpu_returned(trace, cpu) ((void)0)
#define rubato_bridge_cpu_gone(trace, cpu) ((void)0)
#endif

#endif
