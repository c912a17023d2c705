// SPDX-License-Identifier: MIT
#include "daemon/events/tracefs.h"

#include <fcntl.h>
#include <limits.h>
#include <string.h>

#include "daemon/kernelfs.h"

#define FORMAT_MAX 16384
#define PRINT_START "\nprint fmt: "
#define PRINT_NOTHING PRINT_START "\"\"\n"

int tracefs_open_events(void)
{
	return kernelfs_open("tracefs", "/sys/kernel/tracing", "events");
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
