/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/*
 * The printf formats whose arguments can be stored raw. Writers and the reader share this one
 * parser, so they agree on what a message holds. Writers turn any other message into text.
 */
#ifndef RUBATO_COMMON_LOG_FORMAT_H
#define RUBATO_COMMON_LOG_FORMAT_H

#include "common/types.h"

#define RUBATO_FORMAT_ARGUMENTS 32

enum rubato_format_type {
	RUBATO_FORMAT_NONE,
	RUBATO_FORMAT_INT,
	RUBATO_FORMAT_LONG, /* also size_t and ptrdiff_t */
	RUBATO_FORMAT_LONG_LONG,
	RUBATO_FORMAT_POINTER,
	RUBATO_FORMAT_STRING,
	RUBATO_FORMAT_DOUBLE,
	RUBATO_FORMAT_LONG_DOUBLE
};

/* Bit N of a conversion's flags stands for character N of this. */
#define RUBATO_FORMAT_FLAGS "-0+ #"
#define RUBATO_FORMAT_LEFT (1U << 0)
#define RUBATO_FORMAT_ZERO (1U << 1)
#define RUBATO_FORMAT_ALTERNATE (1U << 4)

struct rubato_conversion {
	const char *start; /* its percent sign */
	const char *end;
	int width;
	int precision; /* -1 if it has none */
	/* Which arguments, from 0, give these; or -1. */
	int argument, width_argument, precision_argument;
	u8 type;
	u8 flags;
	u8 shorts; /* how many h */
	char letter;
};

/* Start one as { format }. */
struct rubato_format_cursor {
	const char *at;
	int next_argument;
	bool positional;
};

/*
 * Returns 1 with the next conversion, or 0 at the end. -EPERM for %n; -EINVAL for what is
 * malformed or depends on the writer's locale or C library.
 */
int rubato_format_next(struct rubato_format_cursor *cursor, struct rubato_conversion *conversion);

struct rubato_signature {
	u8 types[RUBATO_FORMAT_ARGUMENTS];
	u8 count;
	bool uses_errno;
	bool has_floats;
	bool has_pointers;
	bool limits_strings; /* a %s has a precision, so its argument may lack a NUL */
};

/* Fails as rubato_format_next() does. A %n is reported whatever else is wrong. */
int rubato_format_signature(const char *format, struct rubato_signature *signature);

/* How many bytes of a string argument printf may read, given the values of the int arguments. */
size_t rubato_format_string_limit(const char *format, int argument, const int *integers);

/* A stored string is its length plus one in LEB128, or 0 for NULL, and then its bytes. */
#define RUBATO_FORMAT_LENGTH_MAX 4

static inline size_t rubato_format_string_size(const char *string, size_t length)
{
	size_t size = 1;

	if (!string)
		return size;
	for (size_t rest = length + 1; rest >= 0x80; rest >>= 7)
		size++;
	return size + length;
}

static inline u8 *rubato_format_put_string(u8 *at, const char *string, size_t length)
{
	size_t rest = length + 1;

	if (!string) {
		*at = 0;
		return at + 1;
	}
	for (; rest >= 0x80; rest >>= 7)
		*at++ = (u8)rest | 0x80;
	*at++ = (u8)rest;
	memcpy(at, string, length);
	return at + length;
}

#endif
