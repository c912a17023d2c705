// SPDX-License-Identifier: MIT
#include "consumer/format/kernel/task_state.h"

/* By bit. */
static const char reported[] = "SDTtXZPI";

static u16 bit_of(char letter)
{
	const char *found = letter ? strchr(reported, letter) : NULL;

	return found ? 1 << (found - reported) : 0;
}

/* Older kernels print their own flags too: x is dead, N does not count as load, K can be killed. */
u16 task_state_of_letters(const char *letters, size_t length)
{
	u16 state = 0;

	for (size_t i = 0; i < length; i++)
		state |= bit_of(letters[i] == 'x' ? 'X' : letters[i]);
	if (state == bit_of('D') && memchr(letters, 'N', length))
		return bit_of('I');
	return !state && memchr(letters, '+', length) ? TASK_STATE_PREEMPTED : state;
}

u16 task_state_of_bits(u64 bits, const char *letters)
{
	char set[64 + 1];
	size_t count = 0;

	for (; bits && *letters; bits >>= 1, letters++)
		if (bits & 1)
			set[count++] = *letters;
	if (bits)
		set[count++] = '+';
	return task_state_of_letters(set, count);
}
