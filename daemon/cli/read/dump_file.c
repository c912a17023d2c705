// SPDX-License-Identifier: MIT
#include "daemon/cli/read/dump_file.h"

#include <fcntl.h>
#include <signal.h>

static void on_bus_error(int number)
{
	static const char text[] = "rubato: the dump has shrunk, or its disk has failed, while it "
				   "was being read\nrubato: copy it, and use the copy\n";

	(void)!write(STDERR_FILENO, text, sizeof(text) - 1);
	_exit(EXIT_FAILURE);
}

int dump_file_open(struct dump_file *file, const char *path, struct error *error)
{
	CLEANUP(close) int fd = strcmp(path, "-") ? open(path, O_RDONLY | O_CLOEXEC) : dup(0);
	int ret = -errno;

	if (fd < 0) {
		error_errno(error, ret, "cannot open %s", path);
		if (ret == -EACCES || ret == -EPERM)
			return error_remedy(error,
					    "a dump is usually root's, so try sudo; a kernel "
					    "in lockdown refuses /proc/kcore even to root");
		if (ret == -ENOENT && !strcmp(path, "/proc/vmcore"))
			return error_remedy(error, "only kdump's capture kernel has that file");
		return ret;
	}
	if (dump_open(fd, &file->dump, error))
		return error_prefix(error, "%s", path);
	signal(SIGBUS, on_bus_error);
	file->fd = TAKE_FD(fd);
	return 0;
}

void dump_file_close(struct dump_file *file)
{
	if (!file->dump)
		return;
	dump_close(TAKE(file->dump));
	close(file->fd);
}
