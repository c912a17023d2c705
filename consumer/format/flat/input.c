// SPDX-License-Identifier: MIT
#include "consumer/format/flat/input.h"

#include <fcntl.h>
#include <sys/stat.h>

#include "consumer/base/cleanup.h"
#include "consumer/base/scratch.h"
#include "consumer/format/flat/index.h"
#include "consumer/format/flat/source.h"

/* A whole block and the header of the next, so that damage to the first is no reason to refuse. */
#define SAMPLE_SIZE (FLAT_BLOCK_MAX + 2 * sizeof(struct flat_header))

bool flat_is_trace(const char *path)
{
	const char *suffix = strrchr(path, '.');
	CLEANUP(close) int fd = -1;
	struct stat status;

	if (stat(path, &status) || !S_ISREG(status.st_mode))
		return false;
	if (suffix && !strcasecmp(suffix, FLAT_SUFFIX))
		return true;
	fd = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
	return fd >= 0 && flat_has_magic(fd);
}

bool flat_is_piped(const char *path)
{
	struct stat status;

	return !strcmp(path, "-") || (!stat(path, &status) && S_ISFIFO(status.st_mode));
}

static int spool(FILE *in, const char *name, struct error *error)
{
	CLEANUP(free) u8 *buffer = malloc(SAMPLE_SIZE);
	CLEANUP(close) int out = -1;
	size_t size;

	if (!buffer)
		return error_no_memory(error);
	out = scratch_open(name, error);
	if (out < 0)
		return out;
	for (bool first = true; (size = fread(buffer, 1, SAMPLE_SIZE, in)); first = false) {
		/* Whatever else this is, it may never end. */
		if (first && flat_header_find(buffer, size) + sizeof(struct flat_header) > size)
			break;
		if (scratch_append(out, buffer, size, name, error))
			return error_code(error);
	}
	return ferror(in) ? error_errno(error, -errno, "cannot read %s", name) : TAKE_FD(out);
}

int flat_input_open(const char *path, const char *name, struct error *error)
{
	CLEANUP(close)
	int fd = strcmp(path, "-") ? open(path, O_RDONLY | O_NOCTTY | O_CLOEXEC) :
				     fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0);
	CLEANUP(fclose) FILE *in = NULL;
	struct stat status;

	if (fd < 0 || fstat(fd, &status)) {
		int ret = error_errno(error, -errno, "cannot open %s", name);

		if (ret != -EACCES)
			return ret;
		return error_remedy(error, "a trace is private: read it as its owner, or as root");
	}
	if (S_ISREG(status.st_mode))
		return TAKE_FD(fd);
	if (isatty(fd)) {
		error_usage(error, "%s is a terminal", name);
		return error_remedy(error, "pipe a flat trace into it, or name a trace");
	}
	in = fdopen(fd, "r");
	if (!in)
		return error_no_memory(error);
	fd = -1;
	return spool(in, name, error);
}
