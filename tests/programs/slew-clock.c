// SPDX-License-Identifier: MIT
/* slew-clock MS PERCENT...: runs the clock so much faster, for MS each, and then normally again. */
#include <err.h>
#include <stdlib.h>
#include <sys/timex.h>
#include <unistd.h>

static void slew(long percent)
{
	struct timex request = { .modes = ADJ_TICK, .tick = 10000 + 100 * percent };

	if (adjtimex(&request) < 0)
		err(1, "cannot slew by %ld%%", percent);
}

int main(int argc, char **argv)
{
	if (argc < 3)
		errx(2, "usage: slew-clock MS PERCENT...");
	for (int i = 2; i < argc; i++) {
		slew(strtol(argv[i], NULL, 10));
		usleep(1000 * strtol(argv[1], NULL, 10));
	}
	slew(0);
	return 0;
}
