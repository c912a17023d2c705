/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef RUBATO_KMOD_MEASURE_H
#define RUBATO_KMOD_MEASURE_H

#include "kmod/time/backlog.h"

struct rubato_meter;
struct rubato_trace;

/* One trace's measuring of one CPU. It belongs to the events ring. */
struct rubato_measurement {
	u64 due; /* the counter value from which an event reads the meter */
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
void rubato_measure_init_ring(struct rubato_cpu_ring *ring);
/* True while there is any trace. */
void rubato_measure_watch(bool wanted);
bool rubato_measure_covers(const struct rubato_trace *trace, unsigned int cpu);

/* On the ring's CPU, with preemption off. */
void rubato_measure_with_event(struct rubato_cpu_ring *ring, u64 counter);
/* The same, before the meter stops or is reset. */
void rubato_measure_break(struct rubato_cpu_ring *ring);

/*
 * With preemption off. On `cpu` it reports all up to now, and elsewhere does nothing. Returns false
 * if it has interrupted a measurement, and so has to be called again.
 */
bool rubato_measure_flush(struct rubato_trace *trace, unsigned int cpu);
/* The same on every traced CPU. It sleeps. */
void rubato_measure_finish(struct rubato_trace *trace);

#endif
