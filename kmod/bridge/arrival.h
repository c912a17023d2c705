/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef RUBATO_KMOD_ARRIVAL_H
#define RUBATO_KMOD_ARRIVAL_H

#include "common/bridge.h"
#include "kmod/core/trace.h"

/* With trace->lock held, or by the trace's last user. */
int rubato_arrivals_watch(struct rubato_trace *trace, struct rubato_watch_modules *request);
void rubato_arrivals_stop(struct rubato_trace *trace);
void rubato_arrivals_free(struct rubato_trace *trace);

/* Needs no lock. EPOLLPRI while a module waits to be served. */
__poll_t rubato_arrivals_poll(struct rubato_trace *trace);

#endif
