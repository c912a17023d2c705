/* SPDX-License-Identifier: GPL-2.0-only */
/* Copies the fields of a tracefs record, and nothing else: its holes hold stale bytes. */
#ifndef RUBATO_KMOD_REPACK_H
#define RUBATO_KMOD_REPACK_H

#include <linux/bitops.h>
#include <linux/errno.h>
#include <linux/kernel.h>

#include "common/bridge.h"
#include "kmod/core/bytes.h"

/* Checks a list of copies and merges those that adjoin. Returns the new count, or -EINVAL. */
int rubato_repack_prepare(struct rubato_copy *copies, unsigned int count);

/* If the copies are all of plain bytes, gives their size and returns where they end; else U32_MAX. */
u32 rubato_repack_fixed(const struct rubato_copy *copies, unsigned int count, u32 *size);

/* Exact up to the first zero byte, which is the lowest: traces are little-endian. */
static __always_inline unsigned long rubato_zero_bytes(unsigned long word)
{
	return (word - REPEAT_BYTE(0x01)) & ~word & REPEAT_BYTE(0x80);
}

/*
 * Copies text of at most `size` bytes, and returns the place after its NUL. It works in words:
 * it may read the one that ends with the text, and write one that starts at the NUL.
 */
static __always_inline u8 *rubato_copy_text(u8 *to, const u8 *text, size_t size)
{
	unsigned long word, zeros;

	for (size_t at = 0;; at += sizeof(word)) {
		if (at + sizeof(word) <= size) {
			__builtin_memcpy(&word, text + at, sizeof(word));
		} else if (at < size) {
			__builtin_memcpy(&word, text + size - sizeof(word), sizeof(word));
			word >>= (at + sizeof(word) - size) * BITS_PER_BYTE;
		} else {
			word = 0;
		}
		__builtin_memcpy(to + at, &word, sizeof(word));
		zeros = rubato_zero_bytes(word);
		if (zeros)
			return to + at + __ffs(zeros) / BITS_PER_BYTE + 1;
	}
}

/*
 * Finds the bytes of a copy that is not of plain ones. They end at least a word into the record,
 * as any field does, or else there are none. Dynamic data that lies outside counts as empty.
 */
static __always_inline bool rubato_copy_locate(const struct rubato_copy *copy, const u8 *record,
					       size_t size, size_t *offset, size_t *length)
{
	u32 location;

	*offset = copy->offset;
	if (copy->kind == RUBATO_COPY_CHARS) {
		*length = copy->size ?: size - *offset;
		return *offset >= sizeof(long) && *offset <= size && *length <= size - *offset;
	}
	if (unlikely(*offset + sizeof(location) > size))
		return false;
	__builtin_memcpy(&location, record + *offset, sizeof(location));
	if (likely(!copy->relative))
		*offset = location & 0xffff;
	else
		*offset += sizeof(location) + (location & 0xffff);
	*length = location >> 16;
	if (unlikely(*offset < sizeof(long) || *offset + *length > size))
		*offset = *length = 0;
	return true;
}

/*
 * Turns one of the kernel's records into a payload of RUBATO_BRIDGE_PAYLOAD_MAX bytes at most.
 * Returns its size, or a negative value if it is too large or the list does not fit the record.
 */
static __always_inline int rubato_repack(u8 *payload, const u8 *record, u32 size,
					 const struct rubato_copy *copy, unsigned int count)
{
	/* A word to spare, for an array's count or the end of a text. */
	const u8 *limit = payload + RUBATO_BRIDGE_PAYLOAD_MAX - sizeof(long);
	u8 *at = payload;

	for (const struct rubato_copy *end = copy + count; copy < end; copy++) {
		size_t offset = copy->offset, length = copy->size;

		if (copy->kind == RUBATO_COPY_BYTES) {
			if (unlikely(offset + length > size || at + length > limit))
				return -EMSGSIZE;
			at = rubato_copy_bytes(at, record + offset, length);
		} else if (unlikely(!rubato_copy_locate(copy, record, size, &offset, &length) ||
				    at + length > limit)) {
			return -EMSGSIZE;
		} else if (copy->kind == RUBATO_COPY_ARRAY) {
			u16 elements = (u32)length / copy->size;

			__builtin_memcpy(at, &elements, sizeof(elements));
			at = rubato_copy_bytes(at + sizeof(elements), record + offset,
					       elements * copy->size);
		} else {
			at = rubato_copy_text(at, record + offset, length);
		}
	}
	return at - payload;
}

#endif
