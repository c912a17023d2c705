// SPDX-License-Identifier: MIT
/* long-marks FILE SIZE: writes the longest marks until a trace's FILE has grown to SIZE bytes. */
#include <err.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/uio.h>
#include <unistd.h>

#include "common/abi.h"

#define MARKS_AT_ONCE 1024

int main(int argc, char **argv)
{
	static struct iovec marks[MARKS_AT_ONCE];
	static char text[1024];
	struct stat status;
	int fd;

	if (argc != 3)
		errx(2, "usage: long-marks FILE SIZE");
	fd = open(RUBATO_DEVICE, O_WRONLY);
	memset(text, 'x', sizeof(text));
	for (int i = 0; i < MARKS_AT_ONCE; i++)
		marks[i] = (struct iovec){ text, sizeof(text) };
	do {
		if (writev(fd, marks, MARKS_AT_ONCE) < 0)
			err(1, RUBATO_DEVICE);
		if (stat(argv[1], &status))
			err(1, "%s", argv[1]);
	} while (status.st_size < strtoll(argv[2], NULL, 10));
	return 0;
}
