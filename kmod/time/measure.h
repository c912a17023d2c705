/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef RUBATO_KMOD_MEASURE_H
#define RUBATO_KMOD_MEASURE_H

#include "kmod/time/backlog.h"

struct rubato_meter;
struct rubato_trace;

/* One trace's measuring of one CPU. It belongs to the events ring. */
struct rubato_measurement {
	u32 khz; /* the latest, for anchors */
	u32 busy; /* somebody is using the rest */

	/* The last reading. */
	const struct rubato_meter *meter; /* NULL if there is none to go on from */
	u64 time;
	u64 actual;
	u64 reference;
	bool at_idle; /* it was made on the way into idle */

	struct rubato_reckoning run; /* not yet reported; empty if its time is 0 */
	bool run_sleeps;
	struct rubato_backlog backlog;
};

void rubato_measure_init(void);
int rubato_measure_init_ring(struct rubato_cpu_ring *ring);
/* True while there is any trace. */
void rubato_measure_watch(bool wanted);
bool rubato_measure_covers(const struct rubato_trace *trace, unsigned int cpu);

/* On the ring's CPU, with preemption off, before the meter stops or is reset. */
void rubato_measure_break(struct rubato_cpu_ring *ring);
/* rubato_measure_flush() on every traced CPU. It sleeps. */
void rubato_measure_finish(struct rubato_trace *trace);

#endif
