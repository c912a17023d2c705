// SPDX-License-Identifier: MIT
/* The wires that are a pair of descriptors. */
#include <fcntl.h>
#include <paths.h>
#include <poll.h>
#include <signal.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include "consumer/base/cleanup.h"
#include "consumer/base/clock.h"
#include "consumer/base/host.h"
#include "consumer/store/link/wire.h"

#define PIPE_SIZE (1 << 20)
#define REAP_MS 5

struct pipes {
	struct wire wire;
	pid_t pid;
	char command[];
};

void wire_wait(const struct wire *wire, bool to_send, int wake, int timeout_ms)
{
	struct pollfd sources[] = {
		{ wake, POLLIN },
		{ wire->in, POLLIN },
		{ wire->out, to_send ? POLLOUT : 0 },
	};

	poll(sources, ARRAY_SIZE(sources), timeout_ms);
}

static void shut(int *fd)
{
	cleanup_close(fd);
	*fd = -1;
}

static int without_waiting(int fd)
{
	fcntl(fd, F_SETFL, fcntl(fd, F_GETFL) | O_NONBLOCK);
	return fd;
}

static bool is_broken(int fd)
{
	return poll(&(struct pollfd){ fd }, 1, 0) > 0;
}

/* 0 also at the end, which shows in `in`. */
static ssize_t take(struct wire *wire, void *data, size_t size)
{
	ssize_t got = wire->in < 0 ? 0 : read(wire->in, data, size);

	if (got < 0)
		return errno == EAGAIN || errno == EINTR ? 0 : -errno;
	if (!got)
		shut(&wire->in);
	return got;
}

static ssize_t give(const struct wire *wire, const void *data, size_t size)
{
	ssize_t written = write(wire->out, data, size);

	if (written < 0)
		return errno == EAGAIN || errno == EINTR ? 0 : -errno;
	return written;
}

static void pipes_free(struct wire *wire)
{
	shut(&wire->in);
	shut(&wire->out);
	free(wire);
}

static int command_connect(struct wire *wire, struct error *error)
{
	struct pipes *pipes = (struct pipes *)wire;
	char *argv[] = { _PATH_BSHELL, "-c", pipes->command, NULL };
	int down[2] = { -1, -1 }, up[2] = { -1, -1 };
	int ret = pipe2(down, O_CLOEXEC) || pipe2(up, O_CLOEXEC) ?
			  -errno :
			  host_spawn(argv, down[0], up[1], &pipes->pid);

	shut(&down[0]);
	shut(&up[1]);
	if (ret) {
		shut(&down[1]);
		shut(&up[0]);
		return error_errno(error, ret, "cannot run '%s'", pipes->command);
	}
	fcntl(down[1], F_SETPIPE_SZ, PIPE_SIZE);
	wire->out = without_waiting(down[1]);
	wire->in = without_waiting(up[0]);
	return 0;
}

static int stopped_reading(const struct wire *wire, struct error *error)
{
	return error_set(error, -ECONNRESET, "'%s' stopped reading the trace",
			 ((const struct pipes *)wire)->command);
}

static ssize_t command_send(struct wire *wire, const void *data, size_t size, struct error *error)
{
	ssize_t written = give(wire, data, size);

	return written < 0 ? stopped_reading(wire, error) : written;
}

static ssize_t command_receive(struct wire *wire, void *data, size_t size, struct error *error)
{
	ssize_t got = take(wire, data, size);

	return got < 0 || (!got && is_broken(wire->out)) ? stopped_reading(wire, error) : got;
}

/* What the command still prints is read, so that it neither blocks nor dies of that. */
static int command_hang_up(struct wire *wire, u64 patience_ns, struct error *error)
{
	struct pipes *pipes = (struct pipes *)wire;
	u64 start = clock_ns(CLOCK_MONOTONIC);
	bool killed = false;
	int status = 0;

	shut(&wire->out);
	while (!waitpid(pipes->pid, &status, WNOHANG)) {
		char ignored[4096];

		if (!killed && clock_ns(CLOCK_MONOTONIC) - start >= patience_ns)
			killed = !kill(-pipes->pid, SIGKILL);
		if (take(wire, ignored, sizeof(ignored)) <= 0)
			wire_wait(wire, false, -1, REAP_MS);
	}
	shut(&wire->in);
	if (!status || killed)
		return 0;
	error_set(error, -ECHILD, "'%s' failed, with %s %d", pipes->command,
		  WIFEXITED(status) ? "exit status" : "signal",
		  WIFEXITED(status) ? WEXITSTATUS(status) : WTERMSIG(status));
	return error_remedy(error, "try it in a shell: it gets the trace on its standard input");
}

int wire_to_command(const char *command, struct wire **wire, struct error *error)
{
	static const struct wire_ops ops = { command_connect, command_send, command_receive,
					     command_hang_up, pipes_free };
	size_t size = strlen(command) + 1;
	struct pipes *pipes = calloc(1, sizeof(*pipes) + size);

	if (!pipes)
		return error_no_memory(error);
	memcpy(pipes->command, command, size);
	pipes->wire = (struct wire){ &ops, false, strstr(command, "rubato receive"), -1, -1 };
	*wire = &pipes->wire;
	return 0;
}

static int standard_connect(struct wire *wire, struct error *error)
{
	return wire->in < 0 ? error_set(error, -ENODATA, "standard input has ended") : 0;
}

/* What has been sent is worth storing even if nobody listens any more. */
static ssize_t standard_send(struct wire *wire, const void *data, size_t size, struct error *error)
{
	ssize_t written = wire->out < 0 ? -EPIPE : give(wire, data, size);

	if (written < 0)
		shut(&wire->out);
	return written < 0 ? (ssize_t)size : written;
}

static ssize_t standard_receive(struct wire *wire, void *data, size_t size, struct error *error)
{
	ssize_t got = take(wire, data, size);

	if (got < 0)
		return error_errno(error, got, "cannot read standard input");
	if (!got && is_broken(wire->out))
		shut(&wire->out);
	return got ?: standard_connect(wire, error);
}

static int standard_hang_up(struct wire *wire, u64 patience_ns, struct error *error)
{
	shut(&wire->in);
	shut(&wire->out);
	return 0;
}

int wire_to_standard(struct wire **out, struct error *error)
{
	static const struct wire_ops ops = { standard_connect, standard_send, standard_receive,
					     standard_hang_up, pipes_free };
	CLEANUP(close) int in = fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
	CLEANUP(close) int empty = open(_PATH_DEVNULL, O_RDONLY | O_CLOEXEC);
	struct stat status;
	struct wire *wire;

	if (in < 0 || empty < 0 || fstat(STDOUT_FILENO, &status))
		return error_errno(error, -errno, "cannot use standard input and output");
	if (isatty(in)) {
		error_usage(error, "standard input is a terminal");
		return error_remedy(error, "let the recorder run this: -o 'exec:rubato receive -'");
	}
	wire = malloc(sizeof(*wire));
	if (!wire)
		return error_no_memory(error);
	*wire = (struct wire){ &ops, .in = without_waiting(TAKE_FD(in)), .out = -1 };
	dup2(empty, STDIN_FILENO);
	if (S_ISFIFO(status.st_mode) || S_ISSOCK(status.st_mode)) {
		wire->out = without_waiting(fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, STDERR_FILENO));
		dup2(STDERR_FILENO, STDOUT_FILENO);
	}
	*out = wire;
	return 0;
}
