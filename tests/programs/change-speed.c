// SPDX-License-Identifier: MIT
/*
 * change-speed CPU CHANGES MIN_US MAX_US [UNREPORTED_PERCENT]
 *
 * Moves a CPU of test_cpufreq.ko among its frequencies, through the userspace governor, at seeded
 * random intervals. The given share of the changes is made behind the kernel's back.
 */
#include <err.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <time.h>

static int open_to_write(const char *path)
{
	int fd = open(path, O_WRONLY | O_CLOEXEC);

	if (fd < 0)
		err(1, "%s", path);
	return fd;
}

int main(int argc, char **argv)
{
	static const int mhz[] = { 300, 600, 1000, 1400, 1800 };
	long cpu, changes, min_us, max_us, unreported;
	int governor, hardware, index = 2;
	struct timespec next;
	char path[96];

	if (argc < 5)
		errx(2, "usage: change-speed CPU CHANGES MIN_US MAX_US [UNREPORTED_PERCENT]");
	cpu = strtol(argv[1], NULL, 10);
	changes = strtol(argv[2], NULL, 10);
	min_us = strtol(argv[3], NULL, 10);
	max_us = strtol(argv[4], NULL, 10);
	unreported = argc > 5 ? strtol(argv[5], NULL, 10) : 0;

	snprintf(path, sizeof(path), "/sys/devices/system/cpu/cpu%ld/cpufreq/scaling_setspeed",
		 cpu);
	governor = open_to_write(path);
	hardware = open_to_write("/sys/module/test_cpufreq/parameters/unreported");
	prctl(PR_SET_TIMERSLACK, 1);
	srand48(cpu + 1);
	clock_gettime(CLOCK_MONOTONIC, &next);
	while (changes--) {
		int written;

		next.tv_nsec += (min_us + lrand48() % (max_us - min_us + 1)) * 1000;
		next.tv_sec += next.tv_nsec / 1000000000;
		next.tv_nsec %= 1000000000;
		clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &next, NULL);
		index = (index + 1 + (int)(lrand48() % 4)) % 5;
		if (lrand48() % 100 < unreported)
			written = dprintf(hardware, "%ld %d000", cpu, mhz[index]);
		else
			written = dprintf(governor, "%d000", mhz[index]);
		if (written < 0)
			err(1, "cannot set %d MHz", mhz[index]);
	}
	return 0;
}
