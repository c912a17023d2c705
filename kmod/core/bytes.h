/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef RUBATO_KMOD_BYTES_H
#define RUBATO_KMOD_BYTES_H

#include <linux/types.h>

/* Payloads are a few words long, which memcpy() takes longer to get ready for than to copy. */
static __always_inline u8 *rubato_copy_bytes(u8 *to, const u8 *from, size_t size)
{
	const size_t word = sizeof(long);

	if (size == sizeof(u32)) {
		__builtin_memcpy(to, from, sizeof(u32));
		return to + size;
	}
	if (size < word) {
		for (size_t at = 0; at < size; at++)
			to[at] = from[at];
		return to + size;
	}
	for (size_t at = 0; at < size - word; at += word)
		__builtin_memcpy(to + at, from + at, word);
	__builtin_memcpy(to + size - word, from + size - word, word);
	return to + size;
}

#endif
