// SPDX-License-Identifier: MIT
#include "daemon/base/kernelfs.h"

#include <fcntl.h>
#include <limits.h>
#include <linux/mount.h>
#include <sys/syscall.h>

#include "consumer/base/cleanup.h"

static int open_at(int folder, const char *path)
{
	int fd = openat(folder, path, O_RDONLY | O_CLOEXEC);

	return fd < 0 ? -errno : fd;
}

int kernelfs_open(const char *type, const char *place, const char *name)
{
	CLEANUP(close) int context = -1;
	CLEANUP(close) int root = -1;
	char path[PATH_MAX];
	int fd;

	snprintf(path, sizeof(path), "%s/%s", place, name);
	fd = open_at(AT_FDCWD, path);
	if (fd != -ENOENT)
		return fd;
	context = syscall(SYS_fsopen, type, FSOPEN_CLOEXEC);
	if (context < 0 || syscall(SYS_fsconfig, context, FSCONFIG_CMD_CREATE, NULL, NULL, 0))
		return -errno;
	root = syscall(SYS_fsmount, context, FSMOUNT_CLOEXEC, 0);
	return root < 0 ? -errno : open_at(root, name);
}

bool kernelfs_read(int folder, const char *name, char *text, size_t size)
{
	CLEANUP(close) int fd = openat(folder, name, O_RDONLY | O_CLOEXEC);
	ssize_t length = fd < 0 ? -1 : read(fd, text, size - 1);

	if (length > 0)
		text[length - (text[length - 1] == '\n')] = '\0';
	return length > 0;
}
