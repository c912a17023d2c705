// SPDX-License-Identifier: MIT
/*
 * The guest's process 1: runs the host's scripts, any number at once, and sends back their output
 * and status. It sleeps while they are silent, so it hardly shows in a trace. channel.py is the
 * other end.
 */
#include <err.h>
#include <fcntl.h>
#include <glob.h>
#include <poll.h>
#include <signal.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/signalfd.h>
#include <sys/wait.h>
#include <unistd.h>

#define PORT 3 /* opened by init */
#define DRIVER "/sys/bus/virtio/drivers/virtio_console"
#define MAX_JOBS 128

enum type {
	READY,
	RUN,
	SIGNAL,
	STARTED,
	STDOUT,
	STDERR,
	EXITED
};

struct header {
	uint32_t type;
	uint32_t job;
	int32_t value; /* a signal, pid or status */
	uint32_t size; /* of the bytes that follow */
};

/* A slot stays taken until its process has ended and all its children have closed the pipes. */
static struct job {
	uint32_t id;
	pid_t pid;
} jobs[MAX_JOBS];

/* Each job's two pipes, then the port and the SIGCHLD descriptor. */
static struct pollfd fds[2 * MAX_JOBS + 2];

static struct {
	struct header header;
	char bytes[32768 - sizeof(struct header)];
} out;

static void write_file(const char *path, const char *text)
{
	int fd = open(path, O_WRONLY | O_CLOEXEC);

	if (fd < 0 || write(fd, text, strlen(text)) < 0)
		err(1, "%s", path);
	close(fd);
}

/* Makes the driver ask the host about its ports again. */
static void reopen_port(void)
{
	const char *device;
	glob_t found;
	int fd;

	if (glob(DRIVER "/virtio*", 0, NULL, &found))
		errx(1, "the port has no device");
	device = basename(found.gl_pathv[0]);
	write_file(DRIVER "/unbind", device);
	write_file(DRIVER "/bind", device);
	globfree(&found);

	while (glob("/dev/vport*p1", 0, NULL, &found))
		usleep(10000);
	fd = open(found.gl_pathv[0], O_RDWR | O_CLOEXEC);
	if (fd < 0 || dup3(fd, PORT, O_CLOEXEC) < 0)
		err(1, "%s", found.gl_pathv[0]);
	close(fd);
	globfree(&found);
}

/*
 * The port hangs up for a moment after a suspend, and reads as ended meanwhile. On Linux 7.3 it
 * stays so: the driver asks whether the host is there before it has room for the answer.
 */
static void await_port(void)
{
	struct pollfd port = { .fd = PORT };

	for (int waits = 1; poll(&port, 1, 0) > 0; waits++) {
		if (waits == 100)
			reopen_port();
		usleep(10000);
	}
}

static void send_frame(enum type type, uint32_t job, int value, size_t size)
{
	const char *next = (const char *)&out;
	ssize_t done;

	await_port();
	out.header = (struct header){ type, job, value, size };
	for (size += sizeof(out.header); size; size -= done, next += done) {
		done = write(PORT, next, size);
		if (done < 0)
			err(1, "write to the host");
	}
}

static void receive(void *buffer, size_t size)
{
	char *next = buffer;
	ssize_t done;

	for (; size; size -= done, next += done) {
		done = read(PORT, next, size);
		if (done <= 0)
			err(1, "read from the host");
	}
}

static void exec_script(const char *script, const int output[2])
{
	sigset_t none;

	sigemptyset(&none);
	sigprocmask(SIG_SETMASK, &none, NULL);
	setsid();
	dup2(open("/dev/null", O_RDONLY | O_CLOEXEC), STDIN_FILENO);
	dup2(output[0], STDOUT_FILENO);
	dup2(output[1], STDERR_FILENO);
	execl("/bin/bash", "bash", "-c", script, NULL);
	execl("/bin/sh", "sh", "-c", script, NULL); /* BusyBox's, on a device */
	err(127, "sh");
}

static void start_job(uint32_t id, const char *script)
{
	int slot = 0, output[2], ends[2];

	while (jobs[slot].pid || fds[2 * slot].fd >= 0 || fds[2 * slot + 1].fd >= 0)
		if (++slot == MAX_JOBS)
			errx(1, "more than %d jobs at once", MAX_JOBS);
	for (int i = 0; i < 2; i++) {
		if (pipe2(ends, O_CLOEXEC) || fcntl(ends[0], F_SETFL, O_NONBLOCK))
			err(1, "pipe");
		fds[2 * slot + i].fd = ends[0];
		output[i] = ends[1];
	}
	jobs[slot] = (struct job){ id, fork() };
	if (jobs[slot].pid < 0)
		err(1, "fork");
	if (!jobs[slot].pid)
		exec_script(script, output);
	close(output[0]);
	close(output[1]);
	send_frame(STARTED, id, jobs[slot].pid, 0);
}

static void serve_request(void)
{
	struct header header;
	char *script;

	receive(&header, sizeof(header));
	script = calloc(1, header.size + 1);
	if (!script)
		err(1, "script");
	receive(script, header.size);
	if (header.type == RUN)
		start_job(header.job, script);
	for (int slot = 0; header.type == SIGNAL && slot < MAX_JOBS; slot++)
		if (jobs[slot].pid && jobs[slot].id == header.job)
			kill(-jobs[slot].pid, header.value);
	free(script);
}

/* Returns how many bytes it passed on. */
static int forward(int index)
{
	ssize_t size = read(fds[index].fd, out.bytes, sizeof(out.bytes));

	if (size > 0) {
		send_frame(STDOUT + index % 2, jobs[index / 2].id, 0, size);
		return size;
	}
	if (!size) {
		close(fds[index].fd);
		fds[index].fd = -1;
	}
	return 0;
}

static void end_job(int slot, int status)
{
	/* Only what is there now: a child that lives on may write for ever. */
	for (int index = 2 * slot; index < 2 * slot + 2; index++) {
		int left = 0, done = 1;

		if (fds[index].fd >= 0)
			ioctl(fds[index].fd, FIONREAD, &left);
		for (; left > 0 && done; left -= done)
			done = forward(index);
	}
	send_frame(EXITED, jobs[slot].id,
		   WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status), 0);
	jobs[slot].pid = 0;
}

static void reap(int signals)
{
	struct signalfd_siginfo info;
	int status;
	pid_t pid;

	if (read(signals, &info, sizeof(info)) < 0)
		err(1, "signalfd");
	while ((pid = waitpid(-1, &status, WNOHANG)) > 0)
		for (int slot = 0; slot < MAX_JOBS; slot++)
			if (jobs[slot].pid == pid)
				end_job(slot, status);
}

int main(void)
{
	struct pollfd *port = &fds[2 * MAX_JOBS], *signals = port + 1;
	sigset_t children;

	sigemptyset(&children);
	sigaddset(&children, SIGCHLD);
	sigprocmask(SIG_BLOCK, &children, NULL);
	for (struct pollfd *fd = fds; fd <= signals; fd++)
		*fd = (struct pollfd){ .fd = -1, .events = POLLIN };
	port->fd = PORT;
	signals->fd = signalfd(-1, &children, SFD_CLOEXEC);
	if (signals->fd < 0 || fcntl(PORT, F_SETFD, FD_CLOEXEC))
		err(1, "set-up");

	send_frame(READY, 0, 0, 0);
	for (;;) {
		if (poll(fds, sizeof(fds) / sizeof(*fds), -1) < 0)
			continue;
		for (int index = 0; index < 2 * MAX_JOBS; index++)
			if (fds[index].revents)
				forward(index);
		if (signals->revents)
			reap(signals->fd);
		if (port->revents & POLLHUP)
			await_port();
		else if (port->revents)
			serve_request();
	}
}
