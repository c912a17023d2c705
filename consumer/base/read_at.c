// SPDX-License-Identifier: MIT
#include "consumer/base/read_at.h"

#include <errno.h>
#include <unistd.h>

size_t read_at(int fd, void *buffer, size_t size, u64 offset)
{
	size_t done = 0;

	while (done < size) {
		ssize_t got = pread(fd, (u8 *)buffer + done, size - done, offset + done);

		if (!got)
			errno = 0;
		if (got > 0)
			done += got;
		else if (errno != EINTR)
			break;
	}
	return done;
}
