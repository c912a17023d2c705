/* SPDX-License-Identifier: GPL-2.0-only */
/* Room to build a record in, one for each writer that can be interrupted on a CPU. */
#ifndef RUBATO_KMOD_SCRATCH_H
#define RUBATO_KMOD_SCRATCH_H

#include <linux/percpu.h>

/* Task, softirq, IRQ and NMI. */
#define RUBATO_SCRATCH_DEPTH 4

struct rubato_scratch {
	unsigned int __percpu *depth;
	void __percpu *buffers[RUBATO_SCRATCH_DEPTH];
};

/* Does nothing if it is allocated already. */
int rubato_scratch_alloc(struct rubato_scratch *scratch, size_t size);
void rubato_scratch_free(struct rubato_scratch *scratch);

/* With preemption off. Returns NULL if all are taken; put it back even then. */
static inline void *rubato_scratch_get(const struct rubato_scratch *scratch)
{
	unsigned int depth = this_cpu_inc_return(*scratch->depth);

	barrier();
	return depth <= RUBATO_SCRATCH_DEPTH ? this_cpu_ptr(scratch->buffers[depth - 1]) : NULL;
}

static inline void rubato_scratch_put(const struct rubato_scratch *scratch)
{
	barrier();
	this_cpu_dec(*scratch->depth);
}

#endif
