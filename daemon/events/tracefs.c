// SPDX-License-Identifier: MIT
#include "daemon/events/tracefs.h"

#include <fcntl.h>
#include <limits.h>
#include <string.h>

#include "consumer/base/error.h"
#include "daemon/base/kernelfs.h"

#define FIRST_CAPACITY 16384

int tracefs_open_events(void)
{
	return kernelfs_open("tracefs", "/sys/kernel/tracing", "events");
}

int tracefs_read(int folder, const char *path, char **text, size_t *size)
{
	CLEANUP(close) int fd = openat(folder, path, O_RDONLY | O_CLOEXEC);
	CLEANUP(free) char *data = NULL;
	size_t length = 0, capacity = 0;
	ssize_t got;

	if (fd < 0)
		return error_negative(-errno);
	do {
		if (length == capacity) {
			char *larger;

			capacity = 2 * capacity ?: FIRST_CAPACITY;
			larger = realloc(data, capacity + 1);
			if (!larger)
				return -ENOMEM;
			data = larger;
		}
		got = read(fd, data + length, capacity - length);
		if (got < 0)
			return error_negative(-errno);
		length += got;
	} while (got);
	data[length] = '\0';
	*text = TAKE(data);
	if (size)
		*size = length;
	return 0;
}

int tracefs_read_format(int events, const char *group, const char *name, char **text)
{
	char path[PATH_MAX];

	snprintf(path, sizeof(path), "%s/%s/format", group, name);
	return tracefs_read(events, path, text, NULL);
}

int tracefs_read_fields(int events, const char *group, const char *name, struct tep_handle *tep,
			struct tep_event **event)
{
	CLEANUP(free) char *text = NULL;
	int ret = tracefs_read_format(events, group, name, &text);
	char *end = ret ? NULL : strstr(text, FORMAT_PRINT_START "\"");

	if (!end || !end[sizeof(FORMAT_PRINT_START)])
		return ret ?: -EBADMSG;
	/* The print format would take as long to parse as all the rest. */
	end = stpcpy(end, FORMAT_PRINT_START "\"\"");
	return tep_parse_format(tep, event, text, end - text, group) ? -EBADMSG : 0;
}
