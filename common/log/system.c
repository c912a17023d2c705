// SPDX-License-Identifier: MIT
#include <fcntl.h>
#include <pthread.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "common/log/system.h"

struct log_section log_section_begin(void)
{
	static const int faults[] = { SIGBUS, SIGSEGV, SIGILL, SIGFPE, SIGTRAP, SIGSYS };
	struct log_section section;
	sigset_t blocked;

	sigfillset(&blocked);
	for (size_t i = 0; i < sizeof(faults) / sizeof(*faults); i++)
		sigdelset(&blocked, faults[i]);
	pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &section.cancel);
	pthread_sigmask(SIG_SETMASK, &blocked, &section.mask);
	return section;
}

void log_section_end(const struct log_section *section)
{
	pthread_sigmask(SIG_SETMASK, &section->mask, NULL);
	pthread_setcancelstate(section->cancel, NULL);
}

int log_identify(int fd, struct log_identity *identity)
{
	struct stat status;

	if (fstat(fd, &status))
		return -errno;
	*identity = (struct log_identity){ status.st_dev, status.st_ino };
	return 0;
}

bool log_identity_is(const struct log_identity *identity, const struct stat *status)
{
	return status->st_dev == identity->device && status->st_ino == identity->inode;
}

bool log_descriptor_is(const struct log_identity *identity, int fd)
{
	struct stat status;

	return fd >= 0 && !fstat(fd, &status) && log_identity_is(identity, &status);
}

int log_descriptor_copy(int fd)
{
	fd = fcntl(fd, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
	return fd < 0 ? -errno : fd;
}

void log_drop_signal(int error)
{
	sigset_t signals;

	if (error != -EPIPE && error != -EFBIG)
		return;
	sigemptyset(&signals);
	sigaddset(&signals, error == -EPIPE ? SIGPIPE : SIGXFSZ);
	sigtimedwait(&signals, NULL, &(struct timespec){ 0 });
}

int log_advance(struct iovec **parts, int count, size_t size)
{
	struct iovec *part = *parts;

	for (; count && size >= part->iov_len; part++, count--)
		size -= part->iov_len;
	if (count)
		*part = (struct iovec){ (u8 *)part->iov_base + size, part->iov_len - size };
	*parts = part;
	return count;
}

int log_write_at(int fd, struct iovec *parts, int count, off_t offset)
{
	while (count) {
		ssize_t done = pwritev(fd, parts, count, offset);
		int error = done < 0 ? -errno : 0;

		if (error == -EINTR)
			continue;
		if (error) {
			log_drop_signal(error);
			return error;
		}
		offset += done;
		count = log_advance(&parts, count, done);
	}
	return 0;
}

pid_t log_tid(void)
{
	return syscall(SYS_gettid);
}

static void *map(size_t size, int flags)
{
	void *memory = mmap(NULL, size, PROT_READ | PROT_WRITE, flags | MAP_ANONYMOUS, -1, 0);

	return memory == MAP_FAILED ? NULL : memory;
}

void *log_map(size_t size)
{
	return map(size, MAP_PRIVATE);
}

void *log_map_shared(size_t size)
{
	return map(size, MAP_SHARED);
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
