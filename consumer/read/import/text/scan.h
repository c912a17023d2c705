/* SPDX-License-Identifier: MIT */
/* Steps through a text that ends in a NUL. Each moves *at past what it reads, or returns false. */
#ifndef RUBATO_TEXT_SCAN_H
#define RUBATO_TEXT_SCAN_H

#include <stdint.h>

#include "common/types.h"

static inline bool is_digit(char c)
{
	return c >= '0' && c <= '9';
}

static inline bool is_word_char(char c)
{
	return is_digit(c) || c == '_' || ((c | 0x20) >= 'a' && (c | 0x20) <= 'z');
}

static inline bool scan_text(const char **at, const char *text)
{
	size_t length = strlen(text);

	if (strncmp(*at, text, length))
		return false;
	*at += length;
	return true;
}

/* Returns whether there was any. */
static inline bool scan_spaces(const char **at)
{
	const char *start = *at;

	while (**at == ' ' || **at == '\t')
		++*at;
	return *at != start;
}

/* Returns its length. */
static inline size_t scan_word(const char **at)
{
	const char *start = *at;

	while (is_word_char(**at))
		++*at;
	return *at - start;
}

static inline bool scan_digits(const char **at, u32 base, u64 *number)
{
	const char *next = *at;
	u64 sum = 0;

	for (;; next++) {
		u32 digit = is_digit(*next) ? *next - '0' : (u8)((*next | 0x20) - 'a') + 10;

		if (digit >= base)
			break;
		if (__builtin_mul_overflow(sum, base, &sum) ||
		    __builtin_add_overflow(sum, digit, &sum))
			return false;
	}
	if (next == *at)
		return false;
	*at = next;
	*number = sum;
	return true;
}

/* With or without "0x". */
static inline bool scan_hex(const char **at, u64 *number)
{
	const char *next = *at;

	if (scan_text(&next, "(nil)")) {
		*number = 0;
	} else {
		scan_text(&next, "0x");
		if (!scan_digits(&next, 16, number))
			return false;
	}
	*at = next;
	return true;
}

/* With or without a minus. */
static inline bool scan_decimal(const char **at, u64 *number)
{
	const char *next = *at;
	bool is_negative = scan_text(&next, "-");

	if (!scan_digits(&next, 10, number))
		return false;
	if (is_negative)
		*number = -*number;
	*at = next;
	return true;
}

#endif
