// SPDX-License-Identifier: MIT
#include "consumer/present/export/file.h"

#include <fcntl.h>
#include <sys/stat.h>

#define HEAD_SIZE 65536

static int check_replacing(const struct export_job *job,
			   bool (*is_earlier)(const char *head, size_t size), struct error *error)
{
	CLEANUP(close) int fd = open(job->path, O_RDONLY | O_CLOEXEC);
	char head[HEAD_SIZE];
	ssize_t size = fd < 0 ? -1 : read(fd, head, sizeof(head));

	if (size < 0)
		return folder_error(-errno, job->path, error);
	if (!size)
		return 0;
	if (is_earlier && !is_earlier(head, size)) {
		error_set(error, -EEXIST, "%s already exists, and is not such an export",
			  job->path);
		return error_remedy(error, "name a new file with -o");
	}
	if (job->force)
		return 0;
	error_set(error, -EEXIST, "%s already exists%s", job->path,
		  is_earlier ? ", and holds an export" : "");
	return error_remedy(error, "choose another name with -o, or replace it with --force");
}

static int open_temporary(struct export_file *file)
{
	char *name;

	if (asprintf(&name, "%s.%d.part", file->job->path, getpid()) < 0)
		return -ENOMEM;
	file->temporary = name;
	return folder_create_file(AT_FDCWD, name, &file->job->owner);
}

int export_file_open(struct export_file *file, const struct export_job *job,
		     bool (*is_earlier)(const char *head, size_t size), struct error *error)
{
	struct stat status;
	int fd;

	file->job = job;
	if (!strcmp(job->path, "-")) {
		file->output.fd = STDOUT_FILENO;
		return 0;
	}
	if (lstat(job->path, &status)) {
		fd = open_temporary(file);
	} else if (S_ISREG(status.st_mode)) {
		if (check_replacing(job, is_earlier, error))
			return error_code(error);
		fd = open_temporary(file);
	} else if (!stat(job->path, &status) && !S_ISFIFO(status.st_mode) &&
		   !S_ISCHR(status.st_mode)) {
		error_set(error, -EEXIST, "%s already exists, and is not a plain file", job->path);
		return error_remedy(error, "name a new file with -o, or - for standard output");
	} else {
		fd = open(job->path, O_WRONLY | O_NOCTTY | O_CLOEXEC);
		fd = fd < 0 ? -errno : fd;
	}
	if (fd < 0)
		return folder_error(fd, job->path, error);
	file->output.fd = fd;
	file->opened = true;
	return 0;
}

int export_file_check(const struct export_file *file, struct error *error)
{
	return file->output.failure ? folder_error(file->output.failure, file->job->path, error) :
				      0;
}

int export_file_finish(struct export_file *file, struct error *error)
{
	struct outbuf *output = &file->output;

	outbuf_flush(output);
	if (file->opened && close(output->fd) && !output->failure)
		output->failure = -errno;
	file->opened = false;
	if (!output->failure && file->temporary && rename(file->temporary, file->job->path))
		output->failure = -errno;
	if (!output->failure)
		free(TAKE(file->temporary));
	return export_file_check(file, error);
}

void cleanup_export_file(struct export_file *file)
{
	if (file->opened)
		close(file->output.fd);
	if (file->temporary)
		unlink(file->temporary);
	free(file->temporary);
	outbuf_release(&file->output);
}
