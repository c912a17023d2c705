/* SPDX-License-Identifier: MIT */
/* What the text and the JSON of a report are written with. */
#ifndef RUBATO_REPORT_WRITE_H
#define RUBATO_REPORT_WRITE_H

#include <stdarg.h>

#include "consumer/base/text/escape.h"
#include "consumer/present/report/output.h"

#define WRITE_MAX 512

/* For our own words and numbers, which are short. */
static inline PRINTF_LIKE(2) void write_plain(struct outbuf *output, const char *format, ...)
{
	char *to = outbuf_reserve(output, WRITE_MAX);
	va_list arguments;

	if (!to)
		return;
	va_start(arguments, format);
	vsnprintf(to, WRITE_MAX, format, arguments);
	va_end(arguments);
	outbuf_commit(output, to + strlen(to));
}

/* Returns what it wrote, which stays until the next write; or NULL. */
static inline char *write_escaped(struct outbuf *output, const char *text,
				  char *(*escape)(char *to, const void *bytes, size_t size))
{
	size_t length = strlen(text);
	char *to = outbuf_reserve(output, ESCAPE_GROWTH * length);

	if (to)
		outbuf_commit(output, escape(to, text, length));
	return to;
}

#endif
