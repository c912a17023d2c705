/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/* Self-checking records: a rubato_value whose name follows from its value. */
#ifndef RUBATO_TESTS_RING_PATTERN_H
#define RUBATO_TESTS_RING_PATTERN_H

#include "common/types.h"

#define PATTERN_CONTEXTS 4
#define PATTERN_NAME_SIZE 64

/* Who wrote it, in which task, and how many that context had written before on this CPU. */
static inline s64 pattern_value(unsigned int context, u32 tid, u32 number)
{
	return (s64)((u64)context << 56 | (u64)(tid & 0xffffff) << 32 | number);
}

/* Returns its length. */
static inline u32 pattern_name(char *name, s64 value)
{
	u64 state = (u64)value * 0x9e3779b97f4a7c15ULL;
	u32 length = (state >> 32) % PATTERN_NAME_SIZE;

	for (u32 i = 0; i < length; i++)
		name[i] = (char)('a' + ((state >> (i % 48)) + i) % 16);
	name[length] = '\0';
	return length;
}

#endif
