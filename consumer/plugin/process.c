// SPDX-License-Identifier: MIT
#include "consumer/plugin/process.h"

#include <fcntl.h>
#include <paths.h>
#include <poll.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "consumer/base/clock.h"
#include "consumer/plugin/loader.h"

struct waiting {
	STAILQ_ENTRY(waiting) link;
	struct parcel *parcel;
};

struct parcel *parcel_new(enum feed_kind kind, const char *name, const void *data, size_t size)
{
	size_t skip = name ? strlen(name) + 1 : 0;
	struct parcel *parcel = malloc(sizeof(*parcel) + skip + size);

	if (!parcel)
		return NULL;
	atomic_init(&parcel->users, 1);
	parcel->header = (struct feed_header){ kind, skip + size };
	memcpy(parcel->data, name ?: "", skip);
	memcpy(parcel->data + skip, data, size);
	return parcel;
}

void parcel_put(struct parcel *parcel)
{
	if (parcel && atomic_fetch_sub(&parcel->users, 1) == 1)
		free(parcel);
}

static size_t parcel_size(const struct parcel *parcel)
{
	return sizeof(parcel->header) + parcel->header.size;
}

/* The link may be on standard input, so the plug-in gets none. A receiver has threads: it execs. */
static int become_worker(const char *spec, const struct worker_trace *stored, int output,
			 const struct channels *channels, char *numbers)
{
	if (dup2(output, STDOUT_FILENO) < 0 ||
	    dup2(open(_PATH_DEVNULL, O_RDONLY | O_CLOEXEC), STDIN_FILENO) < 0)
		return EXIT_FAILURE;
	if (stored)
		return worker_run(spec, channels, stored);
	fcntl(channels->feed, F_SETFD, 0);
	fcntl(channels->replies, F_SETFD, 0);
	fcntl(channels->pulse, F_SETFD, 0);
	execv("/proc/self/exe", (char *[]){ WORKER_NAME, (char *)spec, numbers, NULL });
	return EXIT_FAILURE;
}

static int open_pair(int type, int *ours, int *theirs)
{
	int pair[2];

	if (socketpair(AF_UNIX, type | SOCK_CLOEXEC, 0, pair))
		return -errno;
	*ours = pair[0];
	*theirs = pair[1];
	return 0;
}

static void cleanup_channels(struct channels *channels)
{
	cleanup_close(&channels->feed);
	cleanup_close(&channels->replies);
	cleanup_close(&channels->pulse);
}

static int spawn(struct process *process, const char *spec, const struct worker_trace *stored)
{
	CLEANUP(channels) struct channels theirs = { -1, -1, memfd_create("pulse", MFD_CLOEXEC) };
	char numbers[48];
	void *pulse;

	if (theirs.pulse < 0 || ftruncate(theirs.pulse, sizeof(*process->pulse)) ||
	    open_pair(SOCK_SEQPACKET, &process->replies, &theirs.replies) ||
	    (!stored && open_pair(SOCK_STREAM, &process->feed, &theirs.feed)))
		return -errno;
	pulse = mmap(NULL, sizeof(*process->pulse), PROT_READ, MAP_SHARED, theirs.pulse, 0);
	if (pulse == MAP_FAILED)
		return -errno;
	process->pulse = pulse;
	snprintf(numbers, sizeof(numbers), CHANNELS_FORMAT, theirs.feed, theirs.replies,
		 theirs.pulse);
	process->pid = fork();
	if (!process->pid)
		_exit(become_worker(spec, stored, process->output, &theirs, numbers));
	if (process->pid > 0)
		process->exit = syscall(SYS_pidfd_open, process->pid, 0);
	return process->exit < 0 ? -errno : 0;
}

int process_start(const char *spec, const struct worker_trace *stored, int output,
		  struct process **out, struct error *error)
{
	struct process *process = calloc(1, sizeof(*process));
	int ret;

	if (!process)
		return error_no_memory(error);
	process->exit = process->feed = process->replies = process->client = -1;
	process->output = output;
	process->is_live = !stored;
	process->last_progress = clock_ns(CLOCK_MONOTONIC);
	STAILQ_INIT(&process->backlog);
	ret = loader_name(spec, process->name, error);
	if (!ret && (ret = spawn(process, spec, stored)))
		error_errno(error, ret, "cannot start a process for the plug-in %s", process->name);
	if (ret)
		process_end(process, NULL);
	else
		*out = process;
	return ret;
}

static void explain(struct process *process, int status)
{
	if (process->failure.code || !status)
		return;
	/* Whoever read its results has left, as `head` does. */
	if (WIFSIGNALED(status) && WTERMSIG(status) == SIGPIPE)
		return;
	if (WIFSIGNALED(status))
		error_set(&process->failure, -ECHILD, "it crashed: %s",
			  strsignal(WTERMSIG(status)));
	else
		error_set(&process->failure, -ECHILD, "it exited with status %d",
			  WEXITSTATUS(status));
}

int process_end(struct process *process, struct error *error)
{
	int status = 0, ret;

	if (process->pid > 0) {
		kill(process->pid, SIGKILL);
		waitpid(process->pid, &status, 0);
	}
	explain(process, status);
	ret = process->failure.code;
	if (ret && error) {
		*error = process->failure;
		error_describe_place(error, "plug-in %s", process->name);
	}
	process_close_feed(process);
	cleanup_close(&process->replies);
	cleanup_close(&process->exit);
	if (process->pulse)
		munmap((void *)process->pulse, sizeof(*process->pulse));
	free(process);
	return ret;
}

void process_offer(struct process *process, struct parcel *parcel)
{
	bool can_be_missed = parcel->header.kind == FEED_PACKET || parcel->header.kind == FEED_LINE;
	struct waiting *waiting = NULL;

	if (process->feed < 0 || process->is_ending)
		return;
	if (process->backlog_size < PROCESS_BACKLOG_MAX << !can_be_missed)
		waiting = malloc(sizeof(*waiting));
	if (!waiting) {
		process->missed += parcel->header.kind == FEED_PACKET;
		return;
	}
	waiting->parcel = parcel;
	parcel->users++;
	process->backlog_size += parcel_size(parcel);
	STAILQ_INSERT_TAIL(&process->backlog, waiting, link);
}

static void drop_first(struct process *process)
{
	struct waiting *waiting = STAILQ_FIRST(&process->backlog);

	STAILQ_REMOVE_HEAD(&process->backlog, link);
	process->backlog_size -= parcel_size(waiting->parcel);
	process->sent = 0;
	parcel_put(waiting->parcel);
	free(waiting);
}

void process_feed(struct process *process)
{
	while (process->backlog_size) {
		const struct parcel *parcel = STAILQ_FIRST(&process->backlog)->parcel;
		ssize_t sent = send(process->feed, (const u8 *)&parcel->header + process->sent,
				    parcel_size(parcel) - process->sent,
				    MSG_DONTWAIT | MSG_NOSIGNAL);

		if (sent < 0 && errno != EAGAIN)
			process_close_feed(process);
		if (sent < 0)
			return;
		process->sent += sent;
		if (process->sent == parcel_size(parcel))
			drop_first(process);
	}
	if (process->is_ending)
		process_close_feed(process);
}

void process_close_feed(struct process *process)
{
	while (process->backlog_size) {
		process->missed += STAILQ_FIRST(&process->backlog)->parcel->header.kind ==
				   FEED_PACKET;
		drop_first(process);
	}
	cleanup_close(&process->feed);
	process->feed = -1;
}

/* The plug-in may have scribbled on anything that the worker sends. */
bool process_hear(struct process *process, struct reply *reply)
{
	ssize_t got = recv(process->replies, reply, sizeof(*reply), MSG_DONTWAIT);

	if (!got) {
		close(TAKE_FD(process->replies));
		return false;
	}
	if (got != sizeof(*reply))
		return false;
	if (reply->kind != REPLY_ADVICE) {
		reply->error.cause[sizeof(reply->error.cause) - 1] = '\0';
		reply->error.remedy[sizeof(reply->error.remedy) - 1] = '\0';
	}
	if (reply->kind == REPLY_FAILURE) {
		process->failure = reply->error;
		process->failure.code = error_code(&reply->error);
	}
	return true;
}

void process_watch(struct process *process, u64 timeout_ns)
{
	unsigned int pulse = atomic_load_explicit(process->pulse, memory_order_relaxed);
	bool has_work = process->is_live &&
			(process->backlog_size || process->feed < 0 || !process->is_ready);
	u64 now = clock_ns(CLOCK_MONOTONIC);

	/* One that waits for a pager to take its results is not stuck. */
	if (pulse != process->last_pulse || !(pulse % 2 || has_work) ||
	    !poll(&(struct pollfd){ process->output, POLLOUT }, 1, 0))
		process->last_progress = now;
	process->last_pulse = pulse;
	if (now - process->last_progress < timeout_ns || process->failure.code)
		return;
	error_set(&process->failure, -ETIMEDOUT, "it was stuck for %s, and has been killed",
		  value_time(timeout_ns).text);
	error_describe_remedy(&process->failure, "if it is only slow, raise --plugin-timeout");
	kill(process->pid, SIGKILL);
}
