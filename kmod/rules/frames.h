/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef RUBATO_KMOD_FRAMES_H
#define RUBATO_KMOD_FRAMES_H

#include "common/stack.h"

/* A struct rubato_stack_record with room for all that the module finds. */
struct rubato_frames {
	u16 count;
	u64 frames[RUBATO_STACK_DEPTH];
} __packed;

static inline u32 rubato_frames_size(const struct rubato_frames *frames)
{
	return sizeof(frames->count) + frames->count * sizeof(u64);
}

#endif
