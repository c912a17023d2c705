// SPDX-License-Identifier: MIT
/*
 * numbered-marks CPU FIRST COUNT [PAUSE_US]
 *
 * Writes the marks "#FIRST", "#FIRST+1" and so on from one CPU, pausing after every hundred, until
 * COUNT or SIGTERM. Prints "writing" once it takes that signal, and then "marks CPU N" with how
 * many it wrote. Under `rubato mark --run` it needs no module.
 */
#include <err.h>
#include <fcntl.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "common/abi.h"

static volatile sig_atomic_t stopping;

static void stop(int number)
{
	stopping = 1;
}

int main(int argc, char **argv)
{
	const char *given = getenv("RUBATO_MARK_FD");
	long first, count, pause_us, done;
	cpu_set_t only;
	int fd;

	if (argc < 4)
		errx(2, "usage: numbered-marks CPU FIRST COUNT [PAUSE_US]");
	first = atol(argv[2]);
	count = atol(argv[3]);
	pause_us = argc > 4 ? atol(argv[4]) : 0;
	signal(SIGTERM, stop);
	CPU_ZERO(&only);
	CPU_SET(atoi(argv[1]), &only);
	if (sched_setaffinity(0, sizeof(only), &only))
		err(1, "CPU %s", argv[1]);
	fd = given ? atoi(given) : open(RUBATO_DEVICE, O_WRONLY);
	if (fd < 0)
		err(1, RUBATO_DEVICE);
	dprintf(STDOUT_FILENO, "writing\n");
	for (done = 0; done < count && !stopping; done++) {
		char text[32];
		int length = sprintf(text, "#%09ld", first + done);

		if (write(fd, text, length) != length)
			err(1, "mark %ld", first + done);
		if (pause_us && done % 100 == 99)
			usleep(pause_us);
	}
	printf("marks %s %ld\n", argv[1], done);
	return 0;
}
