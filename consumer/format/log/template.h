/* SPDX-License-Identifier: MIT */
/*
 * A checked format, and the messages made from it. Stored formats are untrusted, so printf never
 * sees one: each conversion is parsed, and a new one is built from its parts.
 */
#ifndef RUBATO_LOG_TEMPLATE_H
#define RUBATO_LOG_TEMPLATE_H

#include "common/log/format.h"
#include "consumer/base/cleanup.h"

#define LOG_TEXT_MAX (1U << 24) /* a message is cut here */
#define LOG_FIELD_MAX (1 << 16) /* and a width, or a number's precision, here */

struct log_template {
	const char *format; /* borrowed */
	size_t format_length;
	struct rubato_signature signature;
	u32 signed_arguments; /* a bit for each that is printed with a sign */
	u8 long_size;
	size_t count;
	struct rubato_conversion conversions[];
};

struct log_values {
	union log_value {
		s64 integer; /* sign-extended from its stored size */
		double real;
		long double long_real;
		struct {
			const char *bytes; /* NULL for a NULL string; has no terminator */
			u32 length;
		} string;
	} arguments[RUBATO_FORMAT_ARGUMENTS];
	int error_number;
};

/* Grows as needed, and always ends in a NUL that `length` leaves out. Free `bytes`. */
struct log_text {
	char *bytes;
	size_t length, capacity;
};

/* -EBADMSG for a format that no writer stores. Release it with free(). */
int log_template_new(const char *format, u8 long_size, struct log_template **template);

/* Returns how many bytes the values took, or -EBADMSG. Strings point into `bytes`. */
int log_template_decode(const struct log_template *template, const u8 *bytes, size_t size,
			struct log_values *values);

/* Appends what printf would write in the C locale. */
int log_template_render(const struct log_template *template, const struct log_values *values,
			struct log_text *text);

int log_text_append(struct log_text *text, const void *bytes, size_t length);

#endif
