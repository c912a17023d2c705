/* SPDX-License-Identifier: MIT */
/*
 * Text that is built in place: reserve room, write with the put_ functions, and commit the end.
 * They may scribble up to OUTBUF_SLACK bytes past what they write, which reserving allows for.
 */
#ifndef RUBATO_TEXT_OUTBUF_H
#define RUBATO_TEXT_OUTBUF_H

#include "common/types.h"

#define OUTBUF_SLACK 64
#define OUTBUF_NUMBER_MAX 24 /* 64 bits, in any base that is written here */

/* Start with { .fd = N }. With -1 the text gathers in memory. */
struct outbuf {
	int fd;
	int failure; /* the first negative errno; nothing is written after it */
	char *data;
	size_t length;
	size_t capacity;
};

char *outbuf_make_room(struct outbuf *output, size_t size);
void outbuf_append(struct outbuf *output, const void *bytes, size_t size);
int outbuf_flush(struct outbuf *output);
void outbuf_release(struct outbuf *output);

/* NULL on failure. */
static inline char *outbuf_reserve(struct outbuf *output, size_t size)
{
	if (unlikely(output->capacity - output->length < size + OUTBUF_SLACK))
		return outbuf_make_room(output, size + OUTBUF_SLACK);
	return output->data + output->length;
}

static inline void outbuf_commit(struct outbuf *output, const char *end)
{
	output->length = end - output->data;
}

static inline char *put_bytes(char *to, const void *bytes, size_t size)
{
	memcpy(to, bytes, size);
	return to + size;
}

#define put_literal(to, text) put_bytes(to, text, sizeof(text) - 1)

/* The eight digits of a value below 100,000,000, one to a byte and the first lowest. */
static inline u64 decimal_digits(u32 value)
{
	u64 fours = value / 10000 | (u64)(value % 10000) << 32;
	u64 high = (fours * 10486 >> 20) & 0x7f0000007f;
	u64 pairs = high | (fours - high * 100) << 16;
	u64 tens = (pairs * 103 >> 10) & 0x000f000f000f000f;

	return tens | (pairs - tens * 10) << 8;
}

#define DECIMAL_ZEROS 0x3030303030303030ULL

static inline char *put_eight_digits(char *to, u32 value)
{
	u64 text = decimal_digits(value) | DECIMAL_ZEROS;

	return put_bytes(to, &text, sizeof(text));
}

char *put_large(char *to, u64 value);

static inline char *put_unsigned(char *to, u64 value)
{
	u64 digits;
	u32 zeros;

	if (value < 10) {
		*to = '0' + value;
		return to + 1;
	}
	if (value >= 100000000)
		return put_large(to, value);
	digits = decimal_digits(value);
	zeros = __builtin_ctzll(digits) / 8;
	digits = (digits | DECIMAL_ZEROS) >> 8 * zeros;
	return put_bytes(to, &digits, sizeof(digits)) - zeros;
}

static inline char *put_signed(char *to, s64 value)
{
	*to = '-';
	return put_unsigned(to + (value < 0), value < 0 ? -(u64)value : (u64)value);
}

/* With "0x", and with "0". */
char *put_hex(char *to, u64 value);
char *put_octal(char *to, u64 value);

#endif
