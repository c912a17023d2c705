// SPDX-License-Identifier: MIT
#include "daemon/rubatod/process/log.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "daemon/base/message.h"

/* The variable alone proves nothing: a child whose output is redirected inherits it. */
static bool goes_to_journal(void)
{
	const char *stream = getenv("JOURNAL_STREAM");
	struct stat status;
	char ours[48];

	if (!stream || fstat(STDERR_FILENO, &status))
		return false;
	snprintf(ours, sizeof(ours), "%llu:%llu", (unsigned long long)status.st_dev,
		 (unsigned long long)status.st_ino);
	return !strcmp(stream, ours);
}

void log_line(int priority, const char *format, ...)
{
	char text[MESSAGE_MAX], prefix[16] = "rubatod: ";
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(text, sizeof(text), format, arguments);
	va_end(arguments);
	if (goes_to_journal())
		snprintf(prefix, sizeof(prefix), "<%d>", priority);
	message_line(stderr, prefix, text);
}

void log_error(const char *subject, const struct error *error)
{
	/* A remedy of several lines points into an expression, and must stay aligned. */
	const char *line = strchr(error->remedy, '\n') ? error->remedy : "";
	const char *brief = *line ? "" : error->remedy;

	log_line(LOG_ERR, "%s%s%s%s%s", subject ?: "", subject ? ": " : "", error->cause,
		 *brief ? "; " : "", brief);
	for (int length; *line; line += length + !!line[length]) {
		length = (int)strcspn(line, "\n");
		log_line(LOG_ERR, "%.*s", length, line);
	}
}
