// SPDX-License-Identifier: MIT
/* deep-calls DEPTH: so many calls of descend(), each inside the last. */
#pragma GCC optimize("no-optimize-sibling-calls")

#include <err.h>
#include <stdlib.h>

static volatile long sink;

/* NOLINTNEXTLINE(misc-no-recursion) */
__attribute__((__noinline__, __used__, __noclone__)) static void descend(long depth)
{
	if (depth > 1)
		descend(depth - 1);
	sink = depth;
}

int main(int argc, char **argv)
{
	if (argc != 2)
		errx(2, "usage: deep-calls DEPTH");
	descend(strtol(argv[1], NULL, 10));
	return 0;
}
