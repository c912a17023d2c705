/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef RUBATO_KMOD_CHECKPOINT_H
#define RUBATO_KMOD_CHECKPOINT_H

#include "kmod/core/reserved.h"

/* A ring in the region, and how far it has been summed. This itself is in ordinary memory. */
struct rubato_kept_ring {
	struct rubato_cpu_ring *ring;
	struct rubato_checklist *checklist;
	atomic_t busy;
	u64 sequence; /* of the packet that is being summed */
	u64 earlier; /* events before it */
	u32 size; /* of it, at its last check */
	u64 sum; /* of the records' whole words in that */
};

enum rubato_sum_kind rubato_checkpoint_sum_kind(void);
void rubato_checkpoint_init(struct rubato_kept_ring *kept, struct rubato_cpu_ring *ring,
			    struct rubato_checklist *checklist);
/* The machine is about to go down, in the way that a RUBATO_ENDING_* says. */
void rubato_checkpoint_last(struct rubato_kept_ring *kept, u64 ending);

#endif
