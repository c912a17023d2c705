/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef RUBATO_KMOD_BYTES_H
#define RUBATO_KMOD_BYTES_H

#include <linux/string.h>

#include "kmod/core/small.h"

/* Two moves of `width` bytes, which overlap unless `size` is twice that. */
static __always_inline void rubato_copy_ends(u8 *to, const u8 *from, size_t size, size_t width)
{
	__builtin_memcpy(to, from, width);
	__builtin_memcpy(to + size - width, from + size - width, width);
}

/* Payloads are a few words long, which memcpy() takes longer to get ready for than to copy. */
static __always_inline u8 *rubato_copy_bytes(u8 *to, const u8 *from, size_t size)
{
	const size_t word = sizeof(long), pair = 2 * word;

	if (RUBATO_SMALL) {
		memcpy(to, from, size);
	} else if (size > pair) {
		size_t at = size - pair;

		for (;; at -= pair) {
			rubato_copy_ends(to + at, from + at, pair, word);
			if (at <= pair)
				break;
		}
		rubato_copy_ends(to, from, pair, word);
	} else if (size >= word) {
		rubato_copy_ends(to, from, size, word);
	} else if (size >= sizeof(u32)) {
		rubato_copy_ends(to, from, size, sizeof(u32));
	} else if (size >= sizeof(u16)) {
		rubato_copy_ends(to, from, size, sizeof(u16));
	} else if (size) {
		*to = *from;
	}
	return to + size;
}

#endif
