// SPDX-License-Identifier: MIT
#include "daemon/trace/advice/apply.h"

#include <fcntl.h>
#include <string.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>

#include "consumer/base/cleanup.h"

#define USUAL_READAHEAD_KB 128

int apply_outside(const struct advice *advice, struct error *error)
{
	return error_set(error, -EPERM, "that is outside what --allow names for %s",
			 advice_kinds[advice->kind].name);
}

static int find_readahead(const char *path, char setting[PATH_MAX], struct error *error)
{
	/* A disk or a network file system has one of its own, and a partition has its disk's. */
	static const char *const places[][2] = { { "class/bdi", "" }, { "dev/block", "/../bdi" } };
	struct stat status;
	dev_t device;

	if (fstatat(AT_FDCWD, path, &status, AT_NO_AUTOMOUNT))
		return error_errno(error, -errno, "%s", path);
	device = S_ISBLK(status.st_mode) ? status.st_rdev : status.st_dev;
	for (size_t i = 0; i < ARRAY_SIZE(places); i++) {
		char link[128];

		snprintf(link, sizeof(link), "/sys/%s/%u:%u%s/read_ahead_kb", places[i][0],
			 major(device), minor(device), places[i][1]);
		if (realpath(link, setting))
			return 0;
	}
	return error_set(error, -ENODEV, "%s is on no device with a read-ahead", path);
}

int apply_find_readahead(const struct advice *advice, const struct policy_rule *rule,
			 char setting[PATH_MAX], struct error *error)
{
	int ret = find_readahead(advice->text, setting, error);
	char allowed[PATH_MAX];

	if (ret || !rule->target)
		return ret;
	if (find_readahead(rule->target, allowed, NULL) || strcmp(setting, allowed))
		return apply_outside(advice, error);
	return 0;
}

static bool is_below(const char *path, const char *folder)
{
	size_t length = strlen(folder);

	while (length && folder[length - 1] == '/')
		length--;
	return !strncmp(path, folder, length) && (path[length] == '/' || !path[length]);
}

/*
 * The path is judged as it is written, and again by where it has led. Until then it is only an
 * O_PATH descriptor, since merely opening a device or a FIFO can have effects.
 */
static int open_below(const struct advice *advice, const char *folder, struct stat *status,
		      struct error *error)
{
	char real_folder[PATH_MAX], real_path[PATH_MAX] = "", link[32];
	CLEANUP(close) int handle = -1;
	int fd;

	if (!realpath(folder, real_folder) || strstr(advice->text, "/../") ||
	    (!is_below(advice->text, folder) && !is_below(advice->text, real_folder)))
		return apply_outside(advice, error);
	handle = open(advice->text, O_PATH | O_CLOEXEC);
	snprintf(link, sizeof(link), "/proc/self/fd/%d", handle);
	if (handle < 0 || fstat(handle, status) ||
	    readlink(link, real_path, sizeof(real_path) - 1) < 0)
		return error_errno(error, -errno, "cannot find the file");
	if (!is_below(real_path, real_folder))
		return apply_outside(advice, error);
	if (!S_ISREG(status->st_mode))
		return error_set(error, -EINVAL, "that is not a regular file");
	fd = open(link, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
	return fd < 0 ? error_errno(error, -errno, "cannot open the file") : fd;
}

/* The kernel cuts one request down to the device's read-ahead, or else to its largest transfer. */
static int prefetch(int fd, const char *path, u64 from, u64 to)
{
	CLEANUP(fclose) FILE *file = NULL;
	char setting[PATH_MAX];
	u64 step = 0;
	int ret = 0;

	if (!find_readahead(path, setting, NULL))
		file = fopen(setting, "re");
	if (!file || fscanf(file, "%llu", &step) != 1 || step < USUAL_READAHEAD_KB)
		step = USUAL_READAHEAD_KB;
	for (step <<= 10; from < to && !ret; from += step)
		ret = posix_fadvise(fd, from, MIN(step, to - from), POSIX_FADV_WILLNEED);
	return ret;
}

int apply_to_cache(const struct advice *advice, const struct policy_rule *rule, struct error *error)
{
	struct stat status = { 0 };
	CLEANUP(close) int fd = open_below(advice, rule->target, &status, error);
	u64 end = MIN(advice->offset + advice->value, (u64)status.st_size);
	int ret;

	if (fd < 0)
		return fd;
	if (advice->kind == RUBATO_ADVICE_DROP_CACHE)
		ret = posix_fadvise(fd, advice->offset, advice->value, POSIX_FADV_DONTNEED);
	else
		ret = prefetch(fd, advice->text, advice->offset, end);
	return ret ? error_errno(error, -ret, "the kernel refuses") : 0;
}
