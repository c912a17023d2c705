// SPDX-License-Identifier: MIT
#include "daemon/events/tracefs.h"

#include <fcntl.h>
#include <limits.h>
#include <linux/mount.h>
#include <string.h>
#include <sys/syscall.h>

#define FORMAT_MAX 16384
#define PRINT_START "\nprint fmt: "
#define PRINT_NOTHING PRINT_START "\"\"\n"

static int open_folder(int at, const char *path)
{
	int fd = openat(at, path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);

	return fd < 0 ? -errno : fd;
}

int tracefs_open_events(void)
{
	CLEANUP(close) int context = -1;
	CLEANUP(close) int root = -1;
	int events = open_folder(AT_FDCWD, TRACEFS_PATH "/events");

	if (events != -ENOENT)
		return events;
	context = syscall(SYS_fsopen, "tracefs", FSOPEN_CLOEXEC);
	if (context < 0 || syscall(SYS_fsconfig, context, FSCONFIG_CMD_CREATE, NULL, NULL, 0))
		return -errno;
	root = syscall(SYS_fsmount, context, FSMOUNT_CLOEXEC, MOUNT_ATTR_RDONLY);
	return root < 0 ? -errno : open_folder(root, "events");
}

int tracefs_read_fields(int events, const char *group, const char *name, struct tep_handle *tep,
			struct tep_event **event)
{
	char path[PATH_MAX], text[FORMAT_MAX + sizeof(PRINT_NOTHING)], *print = NULL;
	CLEANUP(close) int fd = -1;
	size_t length = 0;

	snprintf(path, sizeof(path), "%s/%s/format", group, name);
	fd = openat(events, path, O_RDONLY | O_CLOEXEC);
	if (fd < 0)
		return -errno;
	while (!print) {
		ssize_t got = read(fd, text + length, FORMAT_MAX - length);

		if (got <= 0)
			return got ? -errno : -EBADMSG;
		length += got;
		print = memmem(text, length, PRINT_START, strlen(PRINT_START));
	}
	/* The print format would take as long to parse as all the rest. */
	length = stpcpy(print, PRINT_NOTHING) - text;
	return tep_parse_format(tep, event, text, length, group) ? -EBADMSG : 0;
}
