/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/* Where a position lies among the sub-buffers. For the ring's own files. */
#ifndef RUBATO_COMMON_RING_POSITION_H
#define RUBATO_COMMON_RING_POSITION_H

#include "common/ring.h"

static inline u32 subbuf_offset(const struct rubato_ring *ring, u32 position)
{
	return position & (ring->state.subbuf_size - 1);
}

static inline u32 subbuf_start(const struct rubato_ring *ring, u32 position)
{
	return position - subbuf_offset(ring, position);
}

static inline s32 whole_subbufs(const struct rubato_ring *ring, s32 bytes)
{
	return bytes >> __builtin_ctz(ring->state.subbuf_size);
}

#endif
