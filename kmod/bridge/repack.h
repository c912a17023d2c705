/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef RUBATO_KMOD_REPACK_H
#define RUBATO_KMOD_REPACK_H

#include "common/bridge.h"

/* Checks a list of copies and merges those that adjoin. Returns the new count, or -EINVAL. */
int rubato_repack_prepare(struct rubato_copy *copies, unsigned int count);

/*
 * Turns one of the kernel's records into a payload of RUBATO_BRIDGE_PAYLOAD_MAX bytes at most.
 * Returns its size, or a negative value if it is too large or the list does not fit the record.
 */
int rubato_repack(u8 *payload, const u8 *record, u32 size, const struct rubato_copy *copies,
		  unsigned int count);

/* If the copies are all of plain bytes, gives their size and returns where they end; else U32_MAX. */
u32 rubato_repack_fixed(const struct rubato_copy *copies, unsigned int count, u32 *size);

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
