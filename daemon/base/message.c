// SPDX-License-Identifier: MIT
#include "daemon/base/message.h"

#include <ctype.h>
#include <fcntl.h>
#include <paths.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

#include "consumer/base/cleanup.h"

static int set_aside = -1; /* the real standard error, while that is discarded */

static bool shares_standard_error(const char *output)
{
	struct stat ours, errors;
	int ret = strcmp(output, "-") ? stat(output, &ours) : fstat(STDOUT_FILENO, &ours);

	return !ret && !fstat(STDERR_FILENO, &errors) && ours.st_dev == errors.st_dev &&
	       ours.st_ino == errors.st_ino;
}

void message_keep_out_of(const char *output)
{
	CLEANUP(close) int nowhere = -1;

	if (!output || !shares_standard_error(output))
		return;
	nowhere = open(_PATH_DEVNULL, O_WRONLY | O_CLOEXEC);
	set_aside = fcntl(STDERR_FILENO, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
	if (nowhere >= 0 && set_aside >= 0)
		dup2(nowhere, STDERR_FILENO);
}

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
	/* The output has failed, and may as well say why. */
	if (set_aside >= 0)
		dup2(set_aside, STDERR_FILENO);
	message("%s", error->cause);
	for (const char *line = error->remedy; *line; line += *line == '\n') {
		int length = (int)strcspn(line, "\n");

		message("%.*s", length, line);
		line += length;
	}
}
