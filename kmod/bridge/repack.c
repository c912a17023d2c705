// SPDX-License-Identifier: GPL-2.0-only
/* Copies the fields of a tracefs record, and nothing else: its holes hold stale bytes. */
#include <linux/errno.h>
#include <linux/kernel.h>

#include "kmod/bridge/repack.h"

int rubato_repack_prepare(struct rubato_copy *copies, unsigned int count)
{
	unsigned int kept = 0;

	for (unsigned int i = 0; i < count; i++) {
		struct rubato_copy copy = copies[i], *last = kept ? &copies[kept - 1] : NULL;

		if (copy.kind > RUBATO_COPY_ARRAY || copy.relative > 1 || copy.reserved ||
		    copy.size > RUBATO_BRIDGE_PAYLOAD_MAX ||
		    (copy.kind == RUBATO_COPY_ARRAY && !copy.size))
			return -EINVAL;
		if (last && last->kind == RUBATO_COPY_BYTES && copy.kind == RUBATO_COPY_BYTES &&
		    last->offset + last->size == copy.offset &&
		    last->size + copy.size <= RUBATO_BRIDGE_PAYLOAD_MAX)
			last->size += copy.size;
		else
			copies[kept++] = copy;
	}
	return kept;
}

u32 rubato_repack_fixed(const struct rubato_copy *copy, unsigned int count, u32 *size)
{
	u32 end = 0;

	for (*size = 0; count; count--, copy++) {
		*size += copy->size;
		if (copy->kind != RUBATO_COPY_BYTES || *size > RUBATO_BRIDGE_PAYLOAD_MAX)
			return U32_MAX;
		end = max_t(u32, end, copy->offset + copy->size);
	}
	return end;
}

/* Finds the bytes that a copy takes. Data that lies outside the record counts as empty. */
static bool locate(const struct rubato_copy *copy, const u8 *record, u32 size, u32 *offset,
		   u32 *length)
{
	u32 location;

	*offset = copy->offset;
	*length = copy->size;
	if (copy->kind == RUBATO_COPY_CHARS && !copy->size && *offset <= size)
		*length = size - *offset;
	if (copy->kind <= RUBATO_COPY_CHARS)
		return *offset + *length <= size;

	if (*offset + sizeof(location) > size)
		return false;
	__builtin_memcpy(&location, record + *offset, sizeof(location));
	*offset = (location & 0xffff) + (copy->relative ? *offset + sizeof(location) : 0);
	*length = location >> 16;
	if (*offset + *length > size)
		*offset = *length = 0;
	return true;
}

/* Returns the text's length. It may copy what follows the NUL, up to `size`. */
static u32 copy_text(u8 *to, const u8 *text, u32 size)
{
	u32 at = 0;

	for (; at + sizeof(long) <= size; at += sizeof(long)) {
		unsigned long word, zeros;

		__builtin_memcpy(&word, text + at, sizeof(word));
		__builtin_memcpy(to + at, &word, sizeof(word));
		/* Exact up to the first zero byte, which is the lowest: traces are little-endian. */
		zeros = (word - REPEAT_BYTE(0x01)) & ~word & REPEAT_BYTE(0x80);
		if (zeros)
			return at + __ffs(zeros) / BITS_PER_BYTE;
	}
	for (; at < size && text[at]; at++)
		to[at] = text[at];
	return at;
}

int rubato_repack(u8 *payload, const u8 *record, u32 size, const struct rubato_copy *copy,
		  unsigned int count)
{
	u32 at = 0;

	for (; count; count--, copy++) {
		u32 offset, length;

		if (!locate(copy, record, size, &offset, &length) ||
		    at + length + sizeof(u16) > RUBATO_BRIDGE_PAYLOAD_MAX)
			return -EMSGSIZE;

		if (copy->kind == RUBATO_COPY_CHARS || copy->kind == RUBATO_COPY_STRING) {
			at += copy_text(payload + at, record + offset, length);
			payload[at++] = '\0';
			continue;
		}
		if (copy->kind == RUBATO_COPY_ARRAY) {
			u16 elements = length / copy->size;

			__builtin_memcpy(payload + at, &elements, sizeof(elements));
			at += sizeof(elements);
			length = elements * copy->size;
		}
		rubato_copy_bytes(payload + at, record + offset, length);
		at += length;
	}
	return at;
}
