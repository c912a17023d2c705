/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef RUBATO_KMOD_ANCHOR_H
#define RUBATO_KMOD_ANCHOR_H

#include "kmod/time/counter.h"

/* Takes the counter that the trace's description names. */
int rubato_timebase_init(struct rubato_trace *trace);

/* From any CPU: the ring's next event must anchor. */
static inline void rubato_anchor_expire(struct rubato_cpu_ring *ring)
{
	/* What caused this is seen first. Pairs with the acquire in rubato_host_anchor(). */
	smp_mb__before_atomic();
	atomic_add(RUBATO_GENERATION_STEP, &ring->generation);
	/* And the ring knows before the caller goes on to change the counter's rate. */
	smp_mb__after_atomic();
}

/* The same, and the counter's progress up to that anchor means nothing. */
static inline void rubato_anchor_break(struct rubato_cpu_ring *ring)
{
	atomic_inc(&ring->breaks);
	rubato_anchor_expire(ring);
}

/* On the ring's CPU, before its counter stops. Returns the time of that. */
struct rubato_anchor rubato_anchor_settle(struct rubato_cpu_ring *ring);

/* After a suspend: moves a steady counter on by the time that it missed. */
void rubato_anchor_catch_up(struct rubato_cpu_ring *ring);

#endif
