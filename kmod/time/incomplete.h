/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef RUBATO_KMOD_INCOMPLETE_H
#define RUBATO_KMOD_INCOMPLETE_H

#include "common/incomplete.h"
#include "kmod/core/trace.h"

/* The stretch that one source of misses last announced, on one CPU. It starts as zeroes. */
struct rubato_lease {
	u64 since;
	u64 until;
	u32 round;
	u8 cause;
};

int rubato_incomplete_create(struct rubato_trace *trace);
void rubato_incomplete_free(struct rubato_trace *trace);

/*
 * Events go missing on this CPU, from `miss.since` or with 0 from now, for a moment. If the miss is
 * `counted`, it is one event, which this counts as lost. In any context, with preemption off.
 */
void rubato_incomplete_note(struct rubato_trace *trace, struct rubato_lease *lease,
			    struct rubato_stretch miss);

/*
 * Events may go missing uncounted from `doubt.since`, or with 0 from now, until it is released.
 * `in_vain` says that none did. Not from a probe.
 */
void rubato_incomplete_hold(struct rubato_trace *trace, struct rubato_stretch doubt);
void rubato_incomplete_release(struct rubato_trace *trace, enum rubato_cause cause, bool in_vain);

/* Writes what a reader needs who has nothing from before, at the start of a restatement. */
void rubato_incomplete_restate(struct rubato_cpu_ring *ring, u64 now);
/* A chunk begins: the next miss of each source is announced again. */
void rubato_incomplete_end_leases(struct rubato_trace *trace);

/* With trace->lock held. */
int rubato_incomplete_status(struct rubato_trace *trace, struct rubato_incomplete_status *status);
void rubato_incomplete_kprobes(struct rubato_trace *trace, struct rubato_missed_kprobes *missed);

#endif
