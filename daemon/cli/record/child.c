// SPDX-License-Identifier: MIT
#include "daemon/cli/record/child.h"

#include <sys/socket.h>
#include <sys/wait.h>

#include "consumer/base/cleanup.h"
#include "daemon/base/message.h"
#include "daemon/trace/programs/door.h"

static void __attribute__((__noreturn__)) run(int gate, char **argv, const sigset_t *mask)
{
	char go;
	int code;

	if (read(gate, &go, 1) != 1)
		_exit(EXIT_OWN_FAILURE);
	sigprocmask(SIG_SETMASK, mask, NULL);
	execvp(argv[0], argv);
	code = errno;
	message("cannot run '%s': %m", argv[0]);
	_exit(code == ENOENT ? EXIT_NOT_FOUND : EXIT_CANNOT_RUN);
}

int child_fork(struct child *child, char **argv, const sigset_t *mask, int out, struct error *error)
{
	CLEANUP(close) int ours = -1, theirs = -1;
	struct gather_key spans;
	int ends[2];
	pid_t pid;

	if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends))
		return error_errno(error, -errno, "cannot start '%s'", argv[0]);
	ours = ends[0];
	theirs = ends[1];
	/* If it were left ignored, the status would be thrown away. */
	signal(SIGCHLD, SIG_DFL);
	door_make_key(&spans);
	pid = fork();
	if (pid < 0)
		return error_errno(error, -errno, "cannot start '%s'", argv[0]);
	if (!pid) {
		close(ours);
		dup2(out, STDOUT_FILENO);
		setenv(GATHER_VARIABLE, strndupa((const char *)&spans, sizeof(spans)), true);
		run(theirs, argv, mask);
	}
	*child = (struct child){ pid, TAKE_FD(ours), .spans = spans };
	return 0;
}

void child_release(struct child *child)
{
	if (!child->pid)
		return;
	send(child->gate, "", 1, MSG_NOSIGNAL);
	close(child->gate);
}

void child_cancel(struct child *child)
{
	if (!child->pid)
		return;
	close(child->gate);
	waitpid(child->pid, NULL, 0);
}

void child_signal(const struct child *child, int number)
{
	if (child->pid)
		kill(child->pid, number);
}

bool child_reap(struct child *child)
{
	int status;

	if (!child->pid || waitpid(child->pid, &status, WNOHANG) != child->pid)
		return false;
	child->status = WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
	child->pid = 0;
	return true;
}
