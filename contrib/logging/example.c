// SPDX-License-Identifier: MIT
/*
 * A program whose logging became binary by a change to one macro.
 *
 *	cc example.c -o example $(pkg-config --cflags --libs rubato-log)
 *	./example /etc/hostname /nowhere
 *	rubato print example.log
 */
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

#include <rubato/log.h>

/* These were fprintf(stderr, __VA_ARGS__). */
#define pr_debug(...) rubato_log(RUBATO_LOG_DEBUG, __VA_ARGS__)
#define pr_err(...) rubato_log(RUBATO_LOG_ERR, __VA_ARGS__)

int main(int argc, char **argv)
{
	int error = rubato_log_open("example.log");

	if (error)
		fprintf(stderr, "cannot open example.log: %s\n", strerror(-error));

	pr_debug("looking at %d files\n", argc - 1);
	for (int i = 1; i < argc; i++) {
		struct stat status;

		if (stat(argv[i], &status))
			pr_err("cannot examine %s: %m\n", argv[i]);
		else
			pr_debug("%s has %lld bytes\n", argv[i], (long long)status.st_size);
	}
	return rubato_log_close() ? 1 : 0;
}
