// SPDX-License-Identifier: MIT
#include "consumer/store/sink/outlet.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>

#include "common/terminal.h"
#include "consumer/format/flat/index.h"
#include "consumer/store/sink/file.h"

static int check_terminal(int fd, const char *name, struct error *error)
{
	if (!terminal_changes_output(fd))
		return 0;
	error_usage(error, "a trace is binary, and %s is a terminal that would change it", name);
	return error_remedy(error,
			    "redirect it, write a file with -o NAME.rbt, or put the terminal "
			    "in raw mode");
}

static int claim_device(struct outlet *outlet, struct error *error)
{
	const char *path = outlet->config->path;
	CLEANUP(close) int fd = open(path, O_WRONLY | O_NOCTTY | O_CLOEXEC);

	if (fd < 0)
		return folder_error(-errno, path, error);
	if (check_terminal(fd, path, error))
		return error_code(error);
	outlet->fd = TAKE_FD(fd);
	return 0;
}

static int claim_standard_output(struct outlet *outlet, struct error *error)
{
	if (check_terminal(STDOUT_FILENO, "standard output", error))
		return error_code(error);
	outlet->fd = fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 0);
	return outlet->fd < 0 ? error_errno(error, -errno, "cannot write to standard output") : 0;
}

static int claim_link(struct outlet *outlet, bool patient, struct error *error)
{
	const struct output_config *config = outlet->config;
	struct link_config link = { config->path, config->prompt, config->listener, config->notice,
				    config->name };
	int ret = link_new(&link, &outlet->link, error);

	return ret || patient ? ret : link_await(outlet->link, error);
}

static int check_replaceable(const struct output_config *config, const struct stat *status,
			     struct error *error)
{
	CLEANUP(close) int fd = open(config->path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);

	if (fd < 0)
		return folder_error(-errno, config->path, error);
	if (flock(fd, LOCK_EX | LOCK_NB) && errno == EWOULDBLOCK) {
		error_set(error, -EBUSY, "another trace is being written to %s", config->path);
		return error_remedy(error, "choose another name with -o");
	}
	if (!S_ISREG(status->st_mode) || (status->st_size && !flat_has_magic(fd))) {
		error_set(error, -EEXIST, "%s already exists, and is not a flat trace",
			  config->path);
		return error_remedy(error,
				    "choose another name with -o; --force replaces only those");
	}
	if (!status->st_size || config->force)
		return 0;
	error_set(error, -EEXIST, "%s already exists, and holds a trace", config->path);
	return error_remedy(error, "choose another name with -o, or replace it with --force");
}

/* A new file, so that neither the old one's rights nor its other names pass to this trace. */
static int claim_file(struct outlet *outlet, struct error *error)
{
	const struct output_config *config = outlet->config;
	struct stat status;
	bool exists = !stat(config->path, &status);

	if (exists && (S_ISFIFO(status.st_mode) || S_ISCHR(status.st_mode)))
		return claim_device(outlet, error);
	if (exists && check_replaceable(config, &status, error))
		return error_code(error);
	outlet->fd = folder_create_file(AT_FDCWD, config->path, &config->owner);
	if (outlet->fd < 0)
		return folder_error(outlet->fd, config->path, error);
	flock(outlet->fd, LOCK_EX | LOCK_NB);
	outlet->own = true;
	return 0;
}

int outlet_claim(struct outlet *outlet, bool patient, struct error *error)
{
	const char *path = outlet->config->path;

	if (outlet->link || outlet->fd >= 0 || outlet->config->sink)
		return 0;
	if (!output_is_stream(path))
		return claim_file(outlet, error);
	return strcmp(path, "-") ? claim_link(outlet, patient, error) :
				   claim_standard_output(outlet, error);
}

int outlet_begin(struct outlet *outlet, const struct sink_file *files, struct sink **sink,
		 struct error *error)
{
	const struct output_config *config = outlet->config;
	const char *name = strcmp(config->path, "-") ? config->path : "standard output";
	int ret = outlet_claim(outlet, true, error);
	struct file_sink_config file = { outlet->fd, name, config->compress, outlet->own };

	if (config->sink)
		*sink = config->sink;
	else if (!ret)
		ret = outlet->link ? link_sink_new(outlet->link, config->compress, sink, error) :
				     file_sink_new(&file, sink, error);
	if (!ret && (ret = sink_put_all(*sink, files, error)))
		(*sink)->ops->free(*sink);
	if (ret && outlet->own)
		unlink(config->path);
	return ret;
}

int outlet_close(struct outlet *outlet, struct error *error)
{
	return outlet->link ? link_close(outlet->link, error) : 0;
}

void outlet_release(struct outlet *outlet)
{
	link_free(outlet->link);
	cleanup_close(&outlet->fd);
}
