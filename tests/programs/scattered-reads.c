// SPDX-License-Identifier: MIT
/* scattered-reads FILE READS: reads pages in a fixed, scattered order, with 5 ms of rest between. */
#include <err.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#define STRIDE 397 /* pages */

int main(int argc, char **argv)
{
	int fd = argc == 3 ? open(argv[1], O_RDONLY) : -1;
	struct stat status;
	char page[4096];

	if (fd < 0 || fstat(fd, &status))
		errx(2, "usage: scattered-reads FILE READS");
	for (off_t i = 1; i <= atoi(argv[2]); i++) {
		if (pread(fd, page, sizeof(page), i * STRIDE * sizeof(page) % status.st_size) < 0)
			err(1, "%s", argv[1]);
		usleep(5000);
	}
	return close(fd);
}
