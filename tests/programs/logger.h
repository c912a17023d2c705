/* SPDX-License-Identifier: MIT */
/* What the programs that write logs have in common. */
#ifndef RUBATO_TESTS_LOGGER_H
#define RUBATO_TESTS_LOGGER_H

#include <err.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include <rubato/log.h>

#define info(...) rubato_log(RUBATO_LOG_INFO, __VA_ARGS__)

static void say(long writer, long count)
{
	errno = EDOM;
	info("%ld %ld %.*s\n", writer, count, (int)(count % 7), "abcdef");
	if (errno != EDOM)
		errx(1, "errno changed");
}

/* `path` may be - or, for a ring, PATH:SIZE. It is left as the file's path. */
static int open_log(char *path)
{
	char *size = strchr(path, ':');

	if (!size)
		return strcmp(path, "-") ? rubato_log_open(path) :
					   rubato_log_open_fd(STDOUT_FILENO);
	*size = '\0';
	return rubato_log_open_ring(path, atol(size + 1));
}

#endif
