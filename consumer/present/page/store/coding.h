/* SPDX-License-Identifier: MIT */
/* Slices as lanes store them: numbers of seven bits to a byte, about six bytes in all. */
#ifndef RUBATO_STORE_CODING_H
#define RUBATO_STORE_CODING_H

#include "consumer/present/page/store/lane.h"

#define CODED_MAX 112 /* bytes of one slice */

/* In a slice's first byte, beside its openness. */
enum {
	CODED_LENGTH = 4,
	CODED_ERROR = 8,
	CODED_MERGED = 16
};

static inline u8 *code_number(u8 *to, u64 number)
{
	for (; number >= 128; number >>= 7)
		*to++ = number | 128;
	*to = number;
	return to + 1;
}

static inline u64 decode_number(const u8 **from)
{
	u64 number = *(*from)++, byte = number;

	for (unsigned int shift = 7; byte & 128; shift += 7) {
		byte = *(*from)++;
		number += (byte - 1) << shift;
	}
	return number;
}

/* A round level has its zeros at the low end. */
static inline u8 *code_level(u8 *to, u64 bits)
{
	return code_number(to, __builtin_bswap64(bits));
}

static inline double level_of(u64 bits)
{
	double level;

	memcpy(&level, &bits, sizeof(level));
	return level;
}

static inline u64 decode_level(const u8 **from)
{
	return __builtin_bswap64(decode_number(from));
}

static inline u8 *code_slice(u8 *to, struct slice_cursor *cursor, const struct slice *slice,
			     bool has_levels)
{
	u64 start = MAX(slice->start, cursor->time), end = MAX(slice->end, start);
	u8 *head = to;

	*head = slice->open;
	to = code_number(to + 1, start - cursor->time);
	to = has_levels ? code_level(to, slice->value) : code_number(to, slice->value);
	if (end > start) {
		*head |= CODED_LENGTH;
		to = code_number(to, end - start);
	}
	if (slice->error != cursor->error) {
		*head |= CODED_ERROR;
		to = code_number(to, slice->error + 1);
	}
	*cursor = (struct slice_cursor){ end, slice->error };
	if (likely(slice->count < 2))
		return to;
	*head |= CODED_MERGED;
	to = code_number(to, slice->count);
	to = code_number(to, slice->busy);
	to = code_number(to, slice->longest);
	if (!has_levels)
		return to;
	to = code_level(to, level_bits(slice->low));
	to = code_level(to, level_bits(slice->high));
	return code_level(to, level_bits(slice->area));
}

/* `slice` holds the one before, or zeros. */
static inline void decode_slice(const u8 **from, struct slice *slice, bool has_levels)
{
	u8 head = *(*from)++;

	slice->open = head & (OPEN_START | OPEN_END);
	slice->start = slice->end + decode_number(from);
	slice->value = has_levels ? decode_level(from) : decode_number(from);
	slice->busy = slice->longest = head & CODED_LENGTH ? decode_number(from) : 0;
	slice->end = slice->start + slice->busy;
	slice->count = 1;
	if (head & CODED_ERROR)
		slice->error = decode_number(from) - 1;
	if (unlikely(has_levels)) {
		slice->low = slice->high = level_of(slice->value);
		slice->area = slice->low * (double)slice->busy;
	}
	if (likely(!(head & CODED_MERGED)))
		return;
	slice->count = decode_number(from);
	slice->busy = decode_number(from);
	slice->longest = decode_number(from);
	if (!has_levels)
		return;
	slice->low = level_of(decode_level(from));
	slice->high = level_of(decode_level(from));
	slice->area = level_of(decode_level(from));
}

#endif
