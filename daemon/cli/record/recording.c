// SPDX-License-Identifier: MIT
#include "daemon/cli/record/recording.h"

#include "daemon/base/message.h"
#include "daemon/control/client.h"

#define PATIENCE_SECONDS 3

static void print_notice(const char *name, const char *text)
{
	message("%s", text);
}

/* SIGCHLD only ever means "look again". */
static void wake_waiter(void *context)
{
	kill(getpid(), SIGCHLD);
}

static void block_signals(sigset_t *awaited, sigset_t *before)
{
	struct sigaction hangup;
	sigset_t blocked;

	sigemptyset(awaited);
	sigaddset(awaited, SIGINT);
	sigaddset(awaited, SIGTERM);
	sigaddset(awaited, SIGCHLD);
	/* Under nohup the recording outlives the terminal. */
	if (!sigaction(SIGHUP, NULL, &hangup) && hangup.sa_handler != SIG_IGN)
		sigaddset(awaited, SIGHUP);
	blocked = *awaited;
	sigaddset(&blocked, SIGPIPE);
	sigaddset(&blocked, SIGXFSZ);
	sigprocmask(SIG_BLOCK, &blocked, before);
}

int recording_prepare(struct recording_run *recording, char **argv, int out, struct error *error)
{
	sigset_t before;

	block_signals(&recording->signals, &before);
	return argv && *argv ? child_fork(&recording->child, argv, &before, out, error) : 0;
}

struct trace_setup recording_setup(const struct recording_run *recording,
				   const struct trace_options *options)
{
	return (struct trace_setup){
		.options = options,
		.command = recording->child.pid,
		.spans = recording->child.pid ? &recording->child.spans : NULL,
		.owner = folder_sudo_owner(),
		.listener = { print_notice, wake_waiter, .snapshot = client_snapshot },
	};
}

static void wait_for_end(struct recording_run *recording)
{
	for (;;) {
		struct trace_status status;
		siginfo_t signal;

		if (sigwaitinfo(&recording->signals, &signal) < 0)
			continue;
		if (signal.si_signo != SIGCHLD) {
			/* The terminal has sent its Ctrl-C to COMMAND too. */
			if (signal.si_signo != SIGINT || signal.si_code != SI_KERNEL)
				child_signal(&recording->child, signal.si_signo);
			return;
		}
		if (child_reap(&recording->child))
			return;
		trace_status(recording->trace, &status);
		if (status.ended) {
			child_signal(&recording->child, SIGTERM);
			recording->timed_out = true;
			return;
		}
	}
}

static bool is_interrupted(const struct recording_run *recording, time_t seconds)
{
	int number = sigtimedwait(&recording->signals, NULL, &(struct timespec){ seconds });

	return number > 0 && number != SIGCHLD;
}

/* Signals that came before we say so do not count: timeout(1), for one, sends two. */
static void announce_wait(const struct recording_run *recording, const char *what)
{
	while (sigtimedwait(&recording->signals, NULL, &(struct timespec){ 0 }) > 0)
		continue;
	message("waiting for %s; Ctrl-C stops waiting", what);
}

static int stop(struct recording_run *recording, struct error *error)
{
	int ret = trace_stop(recording->trace, PATIENCE_SECONDS * NS_PER_SECOND, error);

	if (ret == -ETIMEDOUT)
		announce_wait(recording, "the rest of the trace to be written");
	for (struct trace_status status = { 0 }; ret == -ETIMEDOUT && !status.ended;) {
		if (is_interrupted(recording, 1))
			return error_set(error, -EINTR,
					 "%s is incomplete: its last events were not written",
					 trace_output(recording->trace));
		trace_status(recording->trace, &status);
	}
	*error = (struct error){ 0 };
	return trace_stop(recording->trace, CLOCK_NEVER, error);
}

static void wait_for_child(struct recording_run *recording)
{
	u64 patience = clock_ns(CLOCK_MONOTONIC) + PATIENCE_SECONDS * NS_PER_SECOND;
	bool announced = false;

	while (recording->child.pid && !child_reap(&recording->child)) {
		if (is_interrupted(recording, 1) && announced) {
			recording->child.status = 128 + SIGINT;
			return;
		}
		if (!announced && clock_ns(CLOCK_MONOTONIC) >= patience) {
			announce_wait(recording, "the command to end");
			announced = true;
		}
	}
}

int recording_see_through(struct recording_run *recording, struct error *error)
{
	int ret;

	child_release(&recording->child);
	wait_for_end(recording);
	ret = stop(recording, error);
	if (ret != -EINTR)
		wait_for_child(recording);
	return ret;
}

int recording_exit_status(const struct recording_run *recording)
{
	int status = recording->child.status;

	return recording->timed_out && status == 128 + SIGTERM ? 0 : status;
}
