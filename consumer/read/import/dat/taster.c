// SPDX-License-Identifier: MIT
#include "consumer/read/import/dat/taster.h"

#include <signal.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/time.h>
#include <sys/wait.h>

#include "consumer/base/cleanup.h"

/* Of CPU time. The longest of the kernel's formats takes a few milliseconds. */
#define SECONDS_MAX 2

static __attribute__((noreturn)) void serve(const struct taster *taster, int socket)
{
	static const int fatal[] = { SIGSEGV, SIGBUS, SIGFPE, SIGABRT, SIGPROF };
	sigset_t none;
	u32 dish;

	/* Its death is an answer, so it leaves no core file and no message. */
	prctl(PR_SET_DUMPABLE, 0);
	if (socket != STDERR_FILENO)
		close(STDERR_FILENO);
	for (size_t i = 0; i < ARRAY_SIZE(fatal); i++)
		signal(fatal[i], SIG_DFL);
	sigemptyset(&none);
	sigprocmask(SIG_SETMASK, &none, NULL);
	while (TEMP_FAILURE_RETRY(recv(socket, &dish, sizeof(dish), 0)) == sizeof(dish)) {
		setitimer(ITIMER_PROF, &(struct itimerval){ .it_value.tv_sec = SECONDS_MAX }, NULL);
		if (!taster->taste(taster->context, dish))
			break;
		send(socket, &dish, sizeof(dish), MSG_NOSIGNAL);
	}
	_exit(0);
}

static bool start(struct taster *taster)
{
	int ends[2];
	pid_t pid;

	if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends))
		return false;
	pid = fork();
	if (!pid) {
		close(ends[0]);
		serve(taster, ends[1]);
	}
	close(ends[1]);
	if (pid < 0) {
		close(ends[0]);
		return false;
	}
	taster->pid = pid;
	taster->socket = ends[0];
	return true;
}

bool taster_approves(struct taster *taster, u32 dish)
{
	if (!taster->pid && !start(taster))
		return true;
	if (TEMP_FAILURE_RETRY(send(taster->socket, &dish, sizeof(dish), MSG_NOSIGNAL)) > 0 &&
	    TEMP_FAILURE_RETRY(recv(taster->socket, &dish, sizeof(dish), 0)) > 0)
		return true;
	taster_dismiss(taster);
	return false;
}

void taster_dismiss(struct taster *taster)
{
	if (!taster->pid)
		return;
	/* Another thread's fork may hold a copy of this end, so closing it would not do. */
	shutdown(taster->socket, SHUT_RDWR);
	close(taster->socket);
	TEMP_FAILURE_RETRY(waitpid(taster->pid, NULL, 0));
	taster->pid = 0;
}
