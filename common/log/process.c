// SPDX-License-Identifier: MIT
#include <fcntl.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <rubato/log.h>

#include "common/log/buffer.h"
#include "common/log/process.h"

/* A closed log lives on until the writes in flight end. */
#define LOGS 8
#define UNSETTLED UINT_MAX

/* Never freed, so a stale pointer is always safe to take a reference through. */
static struct log {
	struct log_store store;
	unsigned int references; /* 0 if free; UNSETTLED while it is opened or torn down */
} logs[LOGS];

static struct log *current;
static bool taken; /* from before `current` is set until after it is cleared */
static int level = RUBATO_LOG_ALL;
static u64 no_generation, last_generation;

int rubato_log_threshold = INT_MIN;
u64 *log_generation = &no_generation;

#define load(variable) __atomic_load_n(&(variable), __ATOMIC_SEQ_CST)
#define store(variable, value) __atomic_store_n(&(variable), value, __ATOMIC_SEQ_CST)
#define exchange_if(variable, old, value)                                             \
	__atomic_compare_exchange_n(&(variable), old, value, false, __ATOMIC_SEQ_CST, \
				    __ATOMIC_SEQ_CST)

static u64 new_generation(void)
{
	return __atomic_add_fetch(&last_generation, 1, __ATOMIC_SEQ_CST);
}

static bool try_reference(struct log *log)
{
	unsigned int references = load(log->references);

	while (references && references != UNSETTLED)
		if (exchange_if(log->references, &references, references + 1))
			return true;
	return false;
}

void log_process_put(struct log_store *store)
{
	struct log *log = (struct log *)store;
	unsigned int references = load(log->references);

	while (!exchange_if(log->references, &references,
			    references == 1 ? UNSETTLED : references - 1))
		;
	if (references == 1) {
		log_store_close(store);
		store(log->references, 0);
	}
}

struct log_store *log_process_get(u64 *generation)
{
	struct log *log;

	while ((log = load(current))) {
		if (!try_reference(log))
			continue;
		if (!load(*log_generation))
			exchange_if(*log_generation, &(u64){ 0 }, new_generation());
		/* Closing clears `current` first, so a generation seen before that is this log's. */
		*generation = load(*log_generation);
		if (load(current) == log)
			return &log->store;
		log_process_put(&log->store);
	}
	return NULL;
}

static int wanted_threshold(void)
{
	return load(current) ? load(level) : INT_MIN;
}

/* Of several callers at once, the last to store sees what all the others have changed. */
static void update_threshold(void)
{
	int threshold;

	do {
		threshold = wanted_threshold();
		store(rubato_log_threshold, threshold);
	} while (threshold != wanted_threshold());
}

static void forget_generation(void)
{
	*log_generation = 0;
}

static int setup_error;

static void setup(void)
{
	u64 *page = log_map(sizeof(*page));

	if (!page) {
		setup_error = -ENOMEM;
		return;
	}
	/* The advice covers a bare clone(), and the handler a kernel or emulator that ignores it. */
	madvise(page, sizeof(*page), MADV_WIPEONFORK);
	store(log_generation, page);
	log_clock_setup();
	setup_error = -pthread_atfork(NULL, NULL, forget_generation) ?: log_buffer_setup();
}

static int start(int fd, u64 ring_size)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;
	struct log *log = logs;
	int error;

	pthread_once(&once, setup);
	if (setup_error)
		return setup_error;
	while (!exchange_if(log->references, &(unsigned int){ 0 }, UNSETTLED))
		if (++log == logs + LOGS)
			return -EMFILE;
	error = log_store_open(&log->store, fd, ring_size);
	store(log->references, error ? 0 : 1);
	if (error)
		return error;
	store(*log_generation, new_generation());
	store(current, log);
	update_threshold();
	return 0;
}

/* Truncating instead would destroy the log of a crash, and kill a program that still maps it. */
static int move_aside(const char *path)
{
	char real[PATH_MAX], old[PATH_MAX + sizeof(".old")];

	if (!realpath(path, real))
		return errno == ENOENT ? -EAGAIN : -errno;
	snprintf(old, sizeof(old), "%s.old", real);
	return rename(real, old) && errno != ENOENT ? -errno : -EAGAIN;
}

/* -EAGAIN: the path now names another file, or none. */
static int try_path(const char *path, u64 ring_size)
{
	struct stat named, opened;
	/* A FIFO that we held open for reading would never tell us that its reader has gone. */
	int access = !stat(path, &named) && !S_ISREG(named.st_mode) ? O_WRONLY : O_RDWR;
	int error, fd = open(path, access | O_CREAT | O_CLOEXEC | O_NOCTTY, 0600);

	if (fd < 0)
		return -errno;
	/* Of two programs that start at once, only one may find the file empty. */
	flock(fd, LOCK_EX);
	if (fstat(fd, &opened) || stat(path, &named) || named.st_ino != opened.st_ino)
		error = -EAGAIN;
	else
		error = start(fd, ring_size);
	if (error == -EEXIST)
		error = move_aside(path);
	flock(fd, LOCK_UN);
	close(fd);
	return error;
}

static int open_log(const char *path, int fd, u64 ring_size)
{
	LOG_KEEP_ERRNO;
	int error, tries = 100;

	if (!exchange_if(taken, &(bool){ false }, true))
		return -EBUSY;
	do
		error = path ? try_path(path, ring_size) : start(fd, ring_size);
	while (error == -EAGAIN && --tries);
	if (error)
		store(taken, false);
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

static int flush(bool last)
{
	LOG_KEEP_ERRNO;
	u64 generation;
	struct log_store *store = log_process_get(&generation);
	int error;

	if (!store)
		return 0;
	if (last && store->stream.fd >= 0) {
		store(store->unbuffered, true);
		store(*log_generation, new_generation());
	}
	error = log_buffer_flush_all(store, generation);
	log_process_put(store);
	return error;
}

int rubato_log_flush(void)
{
	return flush(false);
}

/* Destructors that run after this one may still log: their messages are sent one by one. */
__attribute__((destructor)) static void flush_at_exit(void)
{
	flush(true);
}

int rubato_log_close(void)
{
	LOG_KEEP_ERRNO;
	struct log *log = __atomic_exchange_n(&current, NULL, __ATOMIC_SEQ_CST);
	u64 generation;
	int error;

	if (!log)
		return 0;
	generation = __atomic_exchange_n(log_generation, new_generation(), __ATOMIC_SEQ_CST);
	update_threshold();
	error = log_buffer_flush_all(&log->store, generation);
	log_buffer_release(&log->store, generation);
	error = load(log->store.error) ?: error;
	log_process_put(&log->store);
	store(taken, false);
	return error;
}

void rubato_log_set_level(int new_level)
{
	store(level, new_level);
	update_threshold();
}

int rubato_log_get_level(void)
{
	return load(level);
}

uint64_t rubato_log_lost(void)
{
	LOG_KEEP_ERRNO;
	u64 generation, lost = 0;
	struct log_store *store = log_process_get(&generation);

	if (store) {
		lost = load(store->header->lost);
		log_process_put(store);
	}
	return lost;
}
