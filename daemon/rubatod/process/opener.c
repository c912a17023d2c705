// SPDX-License-Identifier: MIT
#include "daemon/rubatod/process/opener.h"

#include <linux/capability.h>
#include <pthread.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>

#include "daemon/base/perf.h"
#include "daemon/control/varlink.h"

#define SHED_VARIABLE "RUBATO_SHED_ADMIN"
#define ADMIN (1ULL << CAP_SYS_ADMIN)
#define ANSWER_MAX 256

static struct varlink channel = { -1, ANSWER_MAX, .idle_ms = -1, .transfer_ms = -1 };
static pthread_mutex_t channel_lock = PTHREAD_MUTEX_INITIALIZER;

/* Without no_new_privs, root would regain the rest by execve(). */
static int keep_only(u64 kept)
{
	struct __user_cap_header_struct header = { _LINUX_CAPABILITY_VERSION_3 };
	struct __user_cap_data_struct sets[_LINUX_CAPABILITY_U32S_3];

	if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) || syscall(SYS_capget, &header, sets))
		return -errno;
	for (size_t i = 0; i < ARRAY_SIZE(sets); i++, kept >>= 32) {
		sets[i].effective &= kept;
		sets[i].permitted &= kept;
		sets[i].inheritable &= kept;
	}
	return syscall(SYS_capset, &header, sets) ? -errno : 0;
}

static int answer(const struct perf_request *request)
{
	CLEANUP(close) int event = perf_open_directly(request);
	CLEANUP(json_object_put) json_object *reply = NULL;

	reply = varlink_put_number(NULL, "errno", event < 0 ? -event : 0);
	return varlink_send(&channel, reply, event < 0 ? -1 : event, NULL);
}

/* It parses nothing: a request is five numbers. It ends when the daemon does, and no sooner. */
static _Noreturn void serve(int socket)
{
	struct perf_request request;
	sigset_t all;

	sigfillset(&all);
	sigprocmask(SIG_SETMASK, &all, NULL);
	prctl(PR_SET_NAME, "rubato-opener");
	channel.socket = dup2(socket, STDIN_FILENO);
	closefrom(STDOUT_FILENO);
	if (keep_only(ADMIN))
		_exit(EXIT_FAILURE);
	while (!varlink_read(&channel, &request, sizeof(request)) && !answer(&request))
		continue;
	_exit(EXIT_SUCCESS);
}

static int ask(const struct perf_request *request)
{
	CLEANUP(json_object_put) json_object *reply = NULL;
	int event = -1, ret = -EPIPE;

	pthread_mutex_lock(&channel_lock);
	if (send(channel.socket, request, sizeof(*request), MSG_NOSIGNAL) == sizeof(*request))
		ret = varlink_receive(&channel, &reply, &event, NULL);
	pthread_mutex_unlock(&channel_lock);
	if (ret)
		return ret;
	return event >= 0 ? event : error_negative(-(int)varlink_number(reply, "errno"));
}

static int fork_opener(void)
{
	int ends[2], ret;
	pid_t pid;

	if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends))
		return -errno;
	pid = fork();
	ret = pid < 0 ? -errno : 0;
	if (!pid)
		serve(ends[1]);
	close(ends[1]);
	channel.socket = ends[0];
	perf_set_opener(ask);
	return ret;
}

int opener_start(struct error *error)
{
	const char *wish = getenv(SHED_VARIABLE);
	int ret = 0;

	if (!wish || !*wish)
		return 0;
	unsetenv(SHED_VARIABLE);
	if (prctl(PR_CAPBSET_READ, CAP_SYS_ADMIN) > 0)
		ret = fork_opener();
	if (!ret)
		ret = keep_only(~ADMIN);
	return ret ? error_errno(error, ret, "cannot give up CAP_SYS_ADMIN") : 0;
}
