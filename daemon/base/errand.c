// SPDX-License-Identifier: MIT
#include "daemon/base/errand.h"

#include "consumer/base/cleanup.h"
#include "consumer/base/clock.h"
#include "consumer/base/host.h"

/* An errand hangs if it has used no CPU time for one such period, or has taken so many. */
#define PATIENCE_NS (2 * NS_PER_SECOND)
#define PERIODS_MAX 10
#define IDLE_NS (30 * NS_PER_SECOND)

/* A thread can outlast the trace that it hung in, so they belong to the program. */
static struct worker {
	enum {
		ABSENT,
		IDLE,
		BUSY,
		DONE,
		ABANDONED
	} state;
	struct errand *errand;
	u64 subject;
	clockid_t cpu_clock;
	pthread_cond_t changed;
} workers[32];

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

/* Returns false if the state is still that after so long. */
static bool await_change(struct worker *worker, u32 state, u64 ns)
{
	struct timespec end = clock_timespec(clock_ns(CLOCK_MONOTONIC) + ns);

	while (worker->state == state)
		if (pthread_cond_timedwait(&worker->changed, &lock, &end))
			break;
	return worker->state != state;
}

static void do_errand(struct worker *worker)
{
	struct errand *errand = TAKE(worker->errand);

	pthread_mutex_unlock(&lock);
	errand->run(errand);
	pthread_mutex_lock(&lock);
	if (worker->state == BUSY) {
		worker->state = DONE;
		pthread_cond_broadcast(&worker->changed);
		return;
	}
	pthread_mutex_unlock(&lock);
	errand->discard(errand);
	pthread_mutex_lock(&lock);
	worker->state = IDLE;
}

static void *work(void *argument)
{
	struct worker *worker = argument;

	pthread_setname_np(pthread_self(), "rubato-files");
	pthread_mutex_lock(&lock);
	for (;;) {
		if (worker->errand)
			do_errand(worker);
		else if (!await_change(worker, worker->state, IDLE_NS) && worker->state == IDLE)
			break;
	}
	worker->state = ABSENT;
	pthread_cond_destroy(&worker->changed);
	pthread_mutex_unlock(&lock);
	return NULL;
}

static bool start(struct worker *worker)
{
	pthread_condattr_t attributes;
	pthread_t thread;

	if (host_start_thread(&thread, work, worker, NULL))
		return false;
	pthread_getcpuclockid(thread, &worker->cpu_clock);
	pthread_detach(thread);
	pthread_condattr_init(&attributes);
	pthread_condattr_setclock(&attributes, CLOCK_MONOTONIC);
	pthread_cond_init(&worker->changed, &attributes);
	pthread_condattr_destroy(&attributes);
	return true;
}

static struct worker *find_worker(u64 subject)
{
	struct worker *idle = NULL, *absent = NULL;

	for (struct worker *at = workers; at < workers + ARRAY_SIZE(workers); at++) {
		if (at->state == ABANDONED && at->subject == subject)
			return NULL;
		if (at->state == IDLE && !idle)
			idle = at;
		if (at->state == ABSENT)
			absent = at;
	}
	if (idle)
		return idle;
	return absent && start(absent) ? absent : NULL;
}

static bool await_end(struct worker *worker)
{
	u64 used = clock_ns(worker->cpu_clock);

	/* The first period is short: any errand uses some time before it comes to hang. */
	for (int i = 0; i <= PERIODS_MAX; i++) {
		u64 before = used;

		if (await_change(worker, BUSY, i ? PATIENCE_NS : PATIENCE_NS / 16))
			return true;
		used = clock_ns(worker->cpu_clock);
		if (i && used == before)
			break;
	}
	return false;
}

bool errand_run(struct errand *errand)
{
	struct worker *worker;
	bool done = false;

	pthread_mutex_lock(&lock);
	worker = find_worker(errand->subject);
	if (worker) {
		worker->state = BUSY;
		worker->errand = errand;
		worker->subject = errand->subject;
		pthread_cond_broadcast(&worker->changed);
		done = await_end(worker);
		worker->state = done ? IDLE : ABANDONED;
	}
	pthread_mutex_unlock(&lock);
	if (!worker)
		errand->discard(errand);
	return done;
}
