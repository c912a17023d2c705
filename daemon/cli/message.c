// SPDX-License-Identifier: MIT
#include "daemon/cli/message.h"

#include <ctype.h>
#include <stdarg.h>
#include <stdio.h>

void message(const char *format, ...)
{
	char text[2048], shown[4 * sizeof(text)], *to = shown;
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(text, sizeof(text), format, arguments);
	va_end(arguments);
	/* Not vis(3), which in the C locale would also mangle names in UTF-8. */
	for (const unsigned char *from = (unsigned char *)text; *from; from++)
		to += sprintf(to, iscntrl(*from) ? "\\x%02x" : "%c", *from);
	*to = '\0';
	fflush(stdout);
	fprintf(stderr, "rubato: %s\n", shown);
}

void message_error(const struct error *error)
{
	message("%s", error->cause);
	if (*error->remedy)
		message("%s", error->remedy);
}
