// SPDX-License-Identifier: MIT
#include "daemon/cli/message.h"

#include <ctype.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

void message_line(FILE *out, const char *prefix, const char *text)
{
	char shown[4 * MESSAGE_MAX + 1] = "", *to = shown;

	/* Not vis(3), which in the C locale would also mangle names in UTF-8. */
	for (size_t i = 0; i < MESSAGE_MAX && text[i]; i++)
		to += sprintf(to, iscntrl((unsigned char)text[i]) ? "\\x%02x" : "%c", text[i]);
	fprintf(out, "%s%s\n", prefix, shown);
}

void message(const char *format, ...)
{
	char text[MESSAGE_MAX];
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(text, sizeof(text), format, arguments);
	va_end(arguments);
	fflush(stdout);
	message_line(stderr, "rubato: ", text);
}

void message_error(const struct error *error)
{
	message("%s", error->cause);
	for (const char *line = error->remedy; *line; line += *line == '\n') {
		int length = (int)strcspn(line, "\n");

		message("%.*s", length, line);
		line += length;
	}
}
