// SPDX-License-Identifier: MIT
#include "daemon/rubatod/loop.h"

#include <poll.h>
#include <signal.h>
#include <sys/eventfd.h>
#include <sys/param.h>
#include <sys/signalfd.h>

#include "daemon/rubatod/process/log.h"
#include "daemon/rubatod/process/manager.h"
#include "daemon/rubatod/process/worker.h"
#include "daemon/rubatod/server.h"
#include "daemon/rubatod/traces/roster.h"
#include "daemon/rubatod/traces/summary.h"

/* How long a blocked output may hold up each phase. */
#define START_NS (15 * NS_PER_SECOND)
#define HAND_OVER_NS (5 * NS_PER_SECOND)
#define STOP_NS (60 * NS_PER_SECOND)
#define NS_PER_MS 1000000ULL

enum source {
	SIGNALS,
	CHANGES,
	PHASE_DONE,
	LISTENER,
	SOURCES
};

static struct pollfd sources[SOURCES];
static u64 watchdog_at;
static int exit_signal;

static void tell_status(void)
{
	static char told[160];
	char line[sizeof(told)];

	summary_line(line, sizeof(line));
	if (strcmp(line, told))
		manager_notify("STATUS=%s", strcpy(told, line));
}

/* Only after it has been where a request goes: a deadlock there must starve the watchdog. */
static void feed_watchdog(void)
{
	int interval_ms = manager_watchdog_ms();

	watchdog_at = interval_ms < 0 ? CLOCK_NEVER :
					clock_ns(CLOCK_MONOTONIC) + interval_ms * NS_PER_MS;
	live_probe();
	tell_status();
	if (interval_ms >= 0)
		manager_notify("WATCHDOG=1");
}

static void reload(void *unused)
{
	struct error error;

	log_line(LOG_INFO, "%s", roster_load(&error) ? "the reload failed" : "reloaded");
}

static void take_signal(void)
{
	struct signalfd_siginfo signal;

	if (read(sources[SIGNALS].fd, &signal, sizeof(signal)) != sizeof(signal))
		return;
	if (signal.ssi_signo != SIGHUP)
		exit_signal = exit_signal ?: signal.ssi_signo;
	else if (!exit_signal && worker_start(reload, NULL, NULL))
		log_line(LOG_ERR, "cannot reload: no thread to spare");
}

/* Handles what happens next. Returns whether the phase's work is done. */
static bool step(u64 deadline)
{
	u64 now = clock_ns(CLOCK_MONOTONIC), until = MAX(MIN(deadline, watchdog_at), now);
	struct timespec wait = clock_timespec(until - now);
	eventfd_t count;

	if (ppoll(sources, SOURCES, until == CLOCK_NEVER ? NULL : &wait, NULL) < 0)
		return false;
	if (clock_ns(CLOCK_MONOTONIC) >= watchdog_at)
		feed_watchdog();
	if (sources[SIGNALS].revents)
		take_signal();
	if (sources[CHANGES].revents && !eventfd_read(sources[CHANGES].fd, &count))
		tell_status();
	if (sources[LISTENER].revents)
		server_accept(sources[LISTENER].fd);
	return sources[PHASE_DONE].revents;
}

struct phase {
	void (*work)(void);
	int done;
};

static void work_on_phase(void *argument)
{
	struct phase *phase = argument;

	phase->work();
	eventfd_write(phase->done, 1);
}

/* Work that is late goes on, so `phase` must last. Returns whether it was in time. */
static bool run_phase(struct phase *phase, u64 limit_ns)
{
	u64 deadline = clock_ns(CLOCK_MONOTONIC) + limit_ns;
	bool done = false;

	phase->done = sources[PHASE_DONE].fd = eventfd(0, EFD_CLOEXEC);
	if (worker_start(work_on_phase, phase, NULL))
		work_on_phase(phase);
	while (!done && clock_ns(CLOCK_MONOTONIC) < deadline)
		done = step(deadline);
	sources[PHASE_DONE].fd = -1;
	return done;
}

static void load(void)
{
	struct error error;

	roster_load(&error);
}

static int open_signals(void)
{
	sigset_t taken, blocked;

	sigemptyset(&taken);
	sigaddset(&taken, SIGTERM);
	sigaddset(&taken, SIGINT);
	sigaddset(&taken, SIGHUP);
	blocked = taken;
	sigaddset(&blocked, SIGPIPE);
	sigaddset(&blocked, SIGXFSZ);
	sigprocmask(SIG_BLOCK, &blocked, NULL);
	return signalfd(-1, &taken, SFD_CLOEXEC | SFD_NONBLOCK);
}

int loop_run(int listener, struct error *error)
{
	static struct phase start = { load }, stop = { roster_stop_all },
			    leave = { roster_hand_over };

	for (int i = 0; i < SOURCES; i++)
		sources[i] = (struct pollfd){ -1, POLLIN };
	sources[SIGNALS].fd = open_signals();
	sources[CHANGES].fd = live_init();
	if (sources[SIGNALS].fd < 0 || sources[CHANGES].fd < 0)
		return error_errno(error, -errno, "cannot set up the main loop");

	/* Clients wait in the socket's queue meanwhile, so that none misses a trace. */
	if (!run_phase(&start, START_NS))
		log_line(LOG_WARNING, "a trace is still opening its output");
	tell_status();
	manager_notify("READY=1");
	log_line(LOG_INFO, "ready");

	sources[LISTENER].fd = listener;
	while (!exit_signal)
		step(CLOCK_NEVER);
	sources[LISTENER].fd = -1;

	manager_notify("STOPPING=1");
	if (exit_signal == SIGTERM) {
		run_phase(&leave, HAND_OVER_NS);
	} else if (!run_phase(&stop, STOP_NS)) {
		error_set(error, -ETIMEDOUT,
			  "an output is blocked, so its trace stays in the kernel");
		return error_remedy(error, "the next rubatod will store the rest");
	}
	return 0;
}
