// SPDX-License-Identifier: MIT
#include "consumer/base/clock.h"

#include <pthread.h>
#include <string.h>

#include "consumer/base/cleanup.h"

static s64 boot_shift;

/* A line is: clock seconds nanoseconds. A kernel without time namespaces has no such file. */
static void read_shift(void)
{
	CLEANUP(fclose) FILE *offsets = fopen("/proc/self/timens_offsets", "re");
	char line[80], *rest;

	while (offsets && fgets(line, sizeof(line), offsets)) {
		if (strncmp(line, "boottime", strlen("boottime")))
			continue;
		boot_shift = strtoll(line + strlen("boottime"), &rest, 10) * (s64)NS_PER_SECOND;
		boot_shift += strtoll(rest, NULL, 10);
	}
}

s64 clock_boot_shift(void)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;
	int saved = errno;

	pthread_once(&once, read_shift);
	errno = saved;
	return boot_shift;
}
