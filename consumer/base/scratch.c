// SPDX-License-Identifier: MIT
#include "consumer/base/scratch.h"

#include <fcntl.h>
#include <limits.h>
#include <paths.h>
#include <string.h>

#include "consumer/base/cleanup.h"

/* /tmp is often in memory. */
static const char *folder(void)
{
	return secure_getenv("TMPDIR") ?: _PATH_VARTMP;
}

static int cannot_hold(const char *what, struct error *error)
{
	error_errno(error, -errno, "cannot hold %s in %s", what, folder());
	return error_remedy(error, "set TMPDIR to a folder with room for it");
}

int scratch_open(const char *what, struct error *error)
{
	char path[PATH_MAX];
	int fd;

	snprintf(path, sizeof(path), "%s/rubato-XXXXXX", folder());
	fd = mkostemp(path, O_CLOEXEC);
	if (fd < 0)
		return cannot_hold(what, error);
	unlink(path);
	return fd;
}

int scratch_make_folder(const char *what, char **path, struct error *error)
{
	char name[PATH_MAX];

	snprintf(name, sizeof(name), "%s/rubato-XXXXXX", folder());
	if (!mkdtemp(name))
		return cannot_hold(what, error);
	*path = strdup(name);
	return *path ? 0 : error_no_memory(error);
}

int scratch_append(int fd, const void *data, size_t size, const char *what, struct error *error)
{
	for (ssize_t done = 0, written; done < size; done += written) {
		written = write(fd, (const char *)data + done, size - done);
		if (written < 0)
			return cannot_hold(what, error);
	}
	return 0;
}
