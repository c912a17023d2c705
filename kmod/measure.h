/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef RUBATO_KMOD_MEASURE_H
#define RUBATO_KMOD_MEASURE_H

struct rubato_cpu_ring;

void rubato_measure_init(void);

/* On the ring's CPU, at a packet boundary: reports its real frequency since the last one. */
void rubato_measure(struct rubato_cpu_ring *ring);

#endif
