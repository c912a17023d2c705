/* SPDX-License-Identifier: MIT */
/* System calls in forms that cannot harm the host program, even from its signal handlers. */
#ifndef RUBATO_COMMON_LOG_SYSTEM_H
#define RUBATO_COMMON_LOG_SYSTEM_H

#include <errno.h>
#include <sys/types.h>
#include <sys/uio.h>

#include "common/types.h"

static inline void log_restore_errno(const int *saved)
{
	errno = *saved;
}

#define LOG_KEEP_ERRNO const int saved_errno __attribute__((cleanup(log_restore_errno))) = errno

/* The program may close our descriptor and get its number for a file of its own. */
struct log_descriptor {
	int fd;
	dev_t device;
	ino_t inode;
};

/* Keeps a copy of `fd`, above the standard streams. */
int log_descriptor_copy(struct log_descriptor *descriptor, int fd);
bool log_descriptor_is(const struct log_descriptor *descriptor, int fd);
void log_descriptor_close(struct log_descriptor *descriptor);

/* Writes all, at `offset` or, for -1, in sequence. Raises no signal, and cannot be cancelled. */
int log_write(int fd, struct iovec *parts, int count, off_t offset);

/* Private zeroed memory, or NULL: malloc is not safe in a signal handler. */
void *log_map(size_t size);

/* A file's first line; empty if there is none. */
void log_read_line(const char *path, char *line, size_t size);

#endif
