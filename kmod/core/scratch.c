// SPDX-License-Identifier: GPL-2.0-only
#include "kmod/core/scratch.h"

int rubato_scratch_alloc(struct rubato_scratch *scratch, size_t size)
{
	if (scratch->depth)
		return 0;
	for (int i = 0; i < RUBATO_SCRATCH_DEPTH; i++) {
		scratch->buffers[i] = __alloc_percpu(size, sizeof(u64));
		if (!scratch->buffers[i])
			goto free;
	}
	scratch->depth = alloc_percpu(unsigned int);
	if (scratch->depth)
		return 0;
free:
	rubato_scratch_free(scratch);
	return -ENOMEM;
}

void rubato_scratch_free(struct rubato_scratch *scratch)
{
	free_percpu(scratch->depth);
	for (int i = 0; i < RUBATO_SCRATCH_DEPTH; i++)
		free_percpu(scratch->buffers[i]);
	*scratch = (struct rubato_scratch){};
}
