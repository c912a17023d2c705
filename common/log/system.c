// SPDX-License-Identifier: MIT
#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/log/system.h"

int log_descriptor_copy(struct log_descriptor *descriptor, int fd)
{
	struct stat status;

	if (fstat(fd, &status))
		return -errno;
	fd = fcntl(fd, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
	if (fd < 0)
		return -errno;
	*descriptor = (struct log_descriptor){ fd, status.st_dev, status.st_ino };
	return 0;
}

bool log_descriptor_is(const struct log_descriptor *descriptor, int fd)
{
	struct stat status;

	return !fstat(fd, &status) && status.st_dev == descriptor->device &&
	       status.st_ino == descriptor->inode;
}

void log_descriptor_close(struct log_descriptor *descriptor)
{
	if (log_descriptor_is(descriptor, descriptor->fd))
		close(descriptor->fd);
	descriptor->fd = -1;
}

static int write_all(int fd, struct iovec *parts, int count, off_t offset)
{
	while (count) {
		ssize_t done = offset < 0 ? writev(fd, parts, count) :
					    pwritev(fd, parts, count, offset);

		if (done < 0 && errno == EAGAIN)
			poll(&(struct pollfd){ .fd = fd, .events = POLLOUT }, 1, -1);
		else if (done < 0 && errno != EINTR)
			return -errno;
		if (done < 0)
			continue;
		if (offset >= 0)
			offset += done;
		for (; count && (size_t)done >= parts->iov_len; parts++, count--)
			done -= parts->iov_len;
		if (count)
			*parts = (struct iovec){ (u8 *)parts->iov_base + done,
						 parts->iov_len - done };
	}
	return 0;
}

int log_write(int fd, struct iovec *parts, int count, off_t offset)
{
	sigset_t signals, saved;
	int cancel, error;

	sigemptyset(&signals);
	sigaddset(&signals, SIGPIPE);
	sigaddset(&signals, SIGXFSZ);
	pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel);
	pthread_sigmask(SIG_BLOCK, &signals, &saved);
	error = write_all(fd, parts, count, offset);
	if (error == -EPIPE || error == -EFBIG) {
		sigdelset(&signals, error == -EPIPE ? SIGXFSZ : SIGPIPE);
		sigtimedwait(&signals, NULL, &(struct timespec){ 0 });
	}
	pthread_sigmask(SIG_SETMASK, &saved, NULL);
	pthread_setcancelstate(cancel, NULL);
	return error;
}

void *log_map(size_t size)
{
	void *memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	return memory == MAP_FAILED ? NULL : memory;
}

void log_read_line(const char *path, char *line, size_t size)
{
	int fd = open(path, O_RDONLY | O_CLOEXEC);
	ssize_t length = fd < 0 ? 0 : read(fd, line, size - 1);

	line[length > 0 ? length : 0] = '\0';
	line[strcspn(line, "\n")] = '\0';
	if (fd >= 0)
		close(fd);
}
