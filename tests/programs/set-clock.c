// SPDX-License-Identifier: MIT
/* set-clock SECONDS: sets the wall clock, also beyond 2038, where a 32-bit `date` cannot. */
#include <err.h>
#include <stdlib.h>
#include <time.h>

int main(int argc, char **argv)
{
	if (argc != 2)
		errx(2, "usage: set-clock SECONDS");
	if (clock_settime(CLOCK_REALTIME, &(struct timespec){ strtoll(argv[1], NULL, 10) }))
		err(1, "clock_settime");
	return 0;
}
