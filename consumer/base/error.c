// SPDX-License-Identifier: MIT
#include "consumer/base/error.h"

#include "consumer/base/cleanup.h"

#include <bsd/string.h>
#include <stdarg.h>
#include <stdio.h>

#define FORMAT_INTO(buffer, format)                                   \
	do {                                                          \
		va_list arguments;                                    \
		va_start(arguments, format);                          \
		vsnprintf(buffer, sizeof(buffer), format, arguments); \
		va_end(arguments);                                    \
	} while (0)

/* Each builds the text apart, so that the old one may be among the arguments. */
void error_describe(struct error *error, int code, const char *format, ...)
{
	struct error described = { .code = code };

	FORMAT_INTO(described.cause, format);
	if (error)
		*error = described;
}

void error_describe_errno(struct error *error, int code, const char *format, ...)
{
	char action[sizeof(error->cause) - 128], reason[100];

	FORMAT_INTO(action, format);
	error_describe(error, code, "%s: %s", action, strerror_r(-code, reason, sizeof(reason)));
}

void error_describe_usage(struct error *error, int code, const char *format, ...)
{
	struct error described = { .code = code, .usage = true };

	FORMAT_INTO(described.cause, format);
	if (error)
		*error = described;
}

void error_describe_remedy(struct error *error, const char *format, ...)
{
	if (error)
		FORMAT_INTO(error->remedy, format);
}

void error_describe_place(struct error *error, const char *format, ...)
{
	char text[sizeof(error->cause)];

	if (!error)
		return;
	FORMAT_INTO(text, format);
	strlcat(text, ": ", sizeof(text));
	strlcat(text, error->cause, sizeof(text));
	strlcpy(error->cause, text, sizeof(error->cause));
}

const char *errno_name(int number)
{
	/* A program never sees these, but a tracepoint does. */
	static const char *const internal[] = {
		"ERESTARTSYS",		 "ERESTARTNOINTR", "ERESTARTNOHAND",  "ENOIOCTLCMD",
		"ERESTART_RESTARTBLOCK", "EPROBE_DEFER",   [12] = "ENOTSUPP",
	};
	unsigned int index = number - 512U;

	return index < ARRAY_SIZE(internal) ? internal[index] : strerrorname_np(number);
}
