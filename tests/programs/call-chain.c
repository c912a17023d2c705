// SPDX-License-Identifier: MIT
/*
 * Known calls with frame pointers: main(), outer(), middle(), inner().
 *
 *   call-chain COUNT [MS]   inner(N, "hello") for N from 0. It returns -N, after a getppid() and
 *                           this much CPU time in spin()
 */
#pragma GCC optimize("no-omit-frame-pointer", "no-optimize-sibling-calls")

#include <err.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

#define KEPT __attribute__((__noinline__, __used__, __noclone__)) static

static volatile long busy_ms, sink;

KEPT void spin(void)
{
	clock_t end = clock() + busy_ms * (CLOCKS_PER_SEC / 1000);

	while (clock() < end)
		for (int i = 0; i < 1000000; i++)
			sink = i;
}

KEPT long inner(long number, const char *text)
{
	sink = getppid() + *text;
	spin();
	return -number;
}

KEPT void middle(long number)
{
	/* On the stack, so that it is in memory when a probe reads it. */
	char text[] = "hello";

	sink = inner(number, text);
}

KEPT void outer(long number)
{
	middle(number);
	sink = 0;
}

int main(int argc, char **argv)
{
	if (argc < 2)
		errx(2, "usage: call-chain COUNT [MS]");
	busy_ms = argc > 2 ? strtol(argv[2], NULL, 10) : 0;
	for (long i = 0; i < strtol(argv[1], NULL, 10); i++)
		outer(i);
	return 0;
}
