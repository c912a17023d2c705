// SPDX-License-Identifier: MIT
#include <fcntl.h>
#include <pthread.h>
#include <stdlib.h>
#include <unistd.h>

#include <rubato/log.h>

#include "common/log/file.h"
#include "common/log/path.h"
#include "common/log/process.h"
#include "common/log/repair.h"
#include "common/log/sender.h"
#include "common/log/sweep.h"

/* A store that has been closed or replaced lives on until the writes in flight end. */
#define LOGS 64
#define UNSETTLED UINT_MAX

/* Never freed, so a stale pointer is always safe to take a reference through. */
static struct log {
	struct log_store store;
	unsigned int references; /* 0 if free; UNSETTLED while it is opened or torn down */
} logs[LOGS];

static struct log *current;
static bool taken; /* from before `current` is set until after it is cleared */
static bool ever_opened;
static int level = RUBATO_LOG_ALL;

int rubato_log_threshold = INT_MIN;
int rubato_log_closed;

static struct log *new_log(void)
{
	for (struct log *log = logs; log < logs + LOGS; log++)
		if (log_exchange_if(log->references, &(unsigned int){ 0 }, UNSETTLED))
			return log;
	return NULL;
}

static bool try_reference(struct log *log)
{
	unsigned int references = log_get(log->references);

	while (references && references != UNSETTLED)
		if (log_exchange_if(log->references, &references, references + 1))
			return true;
	return false;
}

static void put(struct log *log)
{
	unsigned int references = log_get(log->references);

	while (!log_exchange_if(log->references, &references,
				references == 1 ? UNSETTLED : references - 1))
		;
	if (references == 1) {
		log_store_close(&log->store);
		log_set(log->references, 0);
	}
}

void log_process_put(const struct log_hold *hold)
{
	put((struct log *)hold->store);
}

/* Makes the newest part the current one, unless another thread is quicker. */
static int follow(struct log *old)
{
	LOG_SECTION(section);
	struct log *log = new_log();
	int error;

	if (!log)
		return -EMFILE;
	error = log_store_open_newest(&log->store, &old->store);
	if (error) {
		log_set(log->references, 0);
		return error;
	}
	log_file_publish(&log->store);
	log_set(log->references, 1);
	if (!log_exchange_if(current, &(struct log *){ old }, log)) {
		put(log);
		return 0;
	}
	log_self_next_generation();
	log_sweep(&old->store);
	put(old);
	return 0;
}

static bool catch_up(struct log *log)
{
	/* A borrower's descriptors would mean nothing to its parent. */
	return log_store_is_behind(&log->store) && !log_self_is_borrowed() && !follow(log);
}

bool log_process_get(struct log_hold *hold)
{
	struct log *log;

	while ((log = log_get(current))) {
		if (!try_reference(log))
			continue;
		/* Both change after what they announce, so a holder misses nothing. */
		*hold = (struct log_hold){ &log->store, log_self_generation(),
					   log_get(log_family->changes) };
		if (!catch_up(log) && log_get(current) == log)
			break;
		put(log);
	}
	if (log && log_get(log_self->missed))
		log_store_count_lost(&log->store,
				     __atomic_exchange_n(&log_self->missed, 0, __ATOMIC_SEQ_CST),
				     0);
	return log;
}

void rubato_log_miss(void)
{
	log_add(log_self->missed, 1);
}

static int wanted_threshold(void)
{
	return log_get(ever_opened) ? log_get(level) : INT_MIN;
}

/* Of several callers at once, the last to store sees what all the others have changed. */
static void update_threshold(void)
{
	int threshold;

	do {
		threshold = wanted_threshold();
		log_set(rubato_log_threshold, threshold);
	} while (threshold != wanted_threshold());
}

static void release_buffer(struct log_store *store, bool ending)
{
	if (!log_thread_enter())
		return;
	if (log_thread_is_seated()) {
		log_buffer_release(store);
		if (ending)
			log_thread_unseat();
	}
	log_thread_leave();
}

static void end_thread(void *unused)
{
	struct log_hold hold;
	bool held = log_process_get(&hold);

	release_buffer(held ? hold.store : NULL, true);
	if (held)
		log_process_put(&hold);
}

static int setup_error;

static void setup(void)
{
	log_clock_setup();
	setup_error = log_self_setup();
	if (!setup_error)
		setup_error = log_family_setup();
	if (!setup_error)
		setup_error = log_buffer_setup(end_thread);
}

static int start(int fd, const char *path, u64 ring_size)
{
	struct log *log = new_log();
	int error;

	if (!log)
		return -EMFILE;
	error = log_store_open(&log->store, fd, path, ring_size);
	log_set(log->references, error ? 0 : 1);
	if (error)
		return error;
	log_self_next_generation();
	log_set(current, log);
	log_set(rubato_log_closed, false);
	log_set(ever_opened, true);
	update_threshold();
	__atomic_or_fetch(&rubato_spans_wanted, LOG_SPANS_FOR_LOG, __ATOMIC_SEQ_CST);
	return 0;
}

static int open_path(const char *path, char *real)
{
	struct stat status;
	int error, fd;

	if (stat(path, &status) || S_ISREG(status.st_mode)) {
		error = log_path_resolve(path, real);
		return error ?: log_path_create(real, LOG_MOVE_ASIDE);
	}
	/* A FIFO that we held open for reading would never tell us that its reader has gone. */
	fd = open(path, O_WRONLY | O_CLOEXEC | O_NOCTTY);
	return fd < 0 ? -errno : fd;
}

static int start_at(const char *path, u64 ring_size)
{
	char real[PATH_MAX] = "";
	int error, fd = open_path(path, real);

	if (fd < 0)
		return fd;
	error = start(fd, real, ring_size);
	close(fd);
	return error;
}

static int open_log(const char *path, int fd, u64 ring_size)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;
	LOG_KEEP_ERRNO;
	int error;

	pthread_once(&once, setup);
	if (setup_error)
		return setup_error;
	if (!log_exchange_if(taken, &(bool){ false }, true))
		return -EBUSY;
	error = path ? start_at(path, ring_size) : start(fd, NULL, ring_size);
	if (error)
		log_set(taken, false);
	return error;
}

int rubato_log_open(const char *path)
{
	return path ? open_log(path, -1, 0) : -EINVAL;
}

int rubato_log_open_ring(const char *path, uint64_t size)
{
	if (!path || size < RUBATO_LOG_RING_MIN || size > INT64_MAX / 2)
		return -EINVAL;
	return open_log(path, -1, size);
}

int rubato_log_open_fd(int fd)
{
	return open_log(NULL, fd, 0);
}

int rubato_log_rotate(const char *old_path)
{
	LOG_KEEP_ERRNO;
	struct log_hold hold;
	int error;

	if (!log_process_get(&hold))
		return -EBADF;
	error = log_rotate(hold.store, old_path);
	if (!error && log_get(hold.store->shared->newest) != hold.store->number &&
	    !log_self_is_borrowed())
		error = follow((struct log *)hold.store);
	log_process_put(&hold);
	return error;
}

/* After the `last` flush, a stream's messages are sent one by one. */
static int flush(bool last)
{
	LOG_KEEP_ERRNO;
	struct log_hold hold;
	int error = 0;

	if (!log_process_get(&hold))
		return 0;
	if (last && hold.store->shared->is_stream && !log_self_is_borrowed()) {
		log_set(hold.store->local->unbuffered, true);
		log_self_next_generation();
	}
	if (hold.store->shared->is_stream) {
		log_buffer_send(&hold);
		error = log_sweep(hold.store);
	} else if (last) {
		log_store_take_stock(hold.store);
		log_sweep(hold.store);
	}
	log_process_put(&hold);
	return error;
}

int rubato_log_flush(void)
{
	return flush(false);
}

/* Destructors that run after this one may still log. */
__attribute__((destructor)) static void flush_at_exit(void)
{
	flush(true);
}

int rubato_log_close(void)
{
	LOG_KEEP_ERRNO;
	int error = flush(true);
	struct log *log;

	/* The log is its parent's, and goes on. */
	if (log_self_is_borrowed())
		return error;
	log = __atomic_exchange_n(&current, NULL, __ATOMIC_SEQ_CST);
	if (!log)
		return 0;
	log_set(rubato_log_closed, true);
	__atomic_and_fetch(&rubato_spans_wanted, ~LOG_SPANS_FOR_LOG, __ATOMIC_SEQ_CST);
	log_self_next_generation();
	release_buffer(&log->store, false);
	error = log_get(log->store.local->error) ?: error;
	put(log);
	log_set(taken, false);
	return error;
}

void rubato_log_set_level(int new_level)
{
	log_set(level, new_level);
	update_threshold();
}

int rubato_log_get_level(void)
{
	return log_get(level);
}

uint64_t rubato_log_lost(void)
{
	LOG_KEEP_ERRNO;
	struct log_hold hold;
	u64 lacking;

	if (!log_process_get(&hold))
		return 0;
	log_store_take_stock(hold.store);
	lacking = log_get(hold.store->shared->lacking);
	log_process_put(&hold);
	return lacking;
}
