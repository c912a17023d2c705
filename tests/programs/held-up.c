// SPDX-License-Identifier: MIT
/*
 * Waits whose reasons are known. In the first group a thread "waiter" is held up by one "holder".
 *
 *	held-up mutex | rwlock | condition | semaphore | mmap
 *	held-up inode FILE | flock FILE
 *	held-up vfork
 *	held-up touch MIB ROUNDS	writes to each page of so much memory
 *	held-up map FILE		reads each page of a mapping of the file
 */
#include <err.h>
#include <fcntl.h>
#include <pthread.h>
#include <semaphore.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#define PAGE 4096
#define HOLD_US 30000
#define POLL_US 2000
#define LARGE (24 << 20)

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static pthread_rwlock_t rwlock = PTHREAD_RWLOCK_INITIALIZER;
static pthread_cond_t condition = PTHREAD_COND_INITIALIZER;
static sem_t semaphore, held;
static atomic_bool done;
static atomic_int waiter_tid;
static const char *path;

static int open_file(void)
{
	int fd = open(path, O_RDWR | O_CREAT, 0600);

	if (fd < 0)
		err(1, "%s", path);
	return fd;
}

static char *map(size_t size, int flags, int fd)
{
	char *memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | flags, fd, 0);

	if (memory == MAP_FAILED)
		err(1, "mmap");
	return memory;
}

static void start_waiter(void)
{
	sem_post(&held);
	while (!waiter_tid)
		usleep(POLL_US);
}

static bool waiter_sleeps(void)
{
	char text[64] = "";
	int fd;

	snprintf(text, sizeof(text), "/proc/self/task/%d/stat", waiter_tid);
	fd = open(text, O_RDONLY);
	if (fd < 0 || read(fd, text, sizeof(text) - 1) < 0)
		err(1, "the waiter's state");
	close(fd);
	return strstr(text, ") S ");
}

/* The holder has what the waiter will want. */
static void linger(void)
{
	start_waiter();
	while (!waiter_sleeps())
		usleep(POLL_US);
	usleep(HOLD_US);
}

static void hold_mutex(void)
{
	pthread_mutex_lock(&mutex);
	linger();
	pthread_mutex_unlock(&mutex);
}

static void want_mutex(void)
{
	pthread_mutex_lock(&mutex);
	pthread_mutex_unlock(&mutex);
}

static void hold_rwlock(void)
{
	pthread_rwlock_wrlock(&rwlock);
	linger();
	pthread_rwlock_unlock(&rwlock);
}

static void want_rwlock(void)
{
	pthread_rwlock_rdlock(&rwlock);
	pthread_rwlock_unlock(&rwlock);
}

static void hold_condition(void)
{
	linger();
	pthread_mutex_lock(&mutex);
	done = true;
	pthread_mutex_unlock(&mutex);
	pthread_cond_signal(&condition);
}

static void want_condition(void)
{
	pthread_mutex_lock(&mutex);
	while (!done)
		pthread_cond_wait(&condition, &mutex);
	pthread_mutex_unlock(&mutex);
}

static void hold_semaphore(void)
{
	linger();
	sem_post(&semaphore);
}

static void want_semaphore(void)
{
	sem_wait(&semaphore);
}

static void hold_flock(void)
{
	int fd = open_file();

	flock(fd, LOCK_EX);
	linger();
	close(fd);
}

static void want_flock(void)
{
	flock(open_file(), LOCK_EX);
}

static void hold_mmap(void)
{
	start_waiter();
	for (int i = 0; i < 3; i++)
		munmap(map(LARGE, MAP_ANONYMOUS | MAP_POPULATE, -1), LARGE);
}

static void want_mmap(void)
{
	for (; !done; usleep(500))
		munmap(map(PAGE, MAP_ANONYMOUS, -1), PAGE);
}

static void hold_inode(void)
{
	start_waiter();
	if (write(open_file(), map(LARGE, MAP_ANONYMOUS, -1), LARGE) < 0)
		err(1, "write");
}

static void want_inode(void)
{
	for (int fd = open_file(); !done; usleep(500))
		if (pwrite(fd, "x", 1, 0) < 0)
			err(1, "pwrite");
}

static const struct contest {
	const char *name;
	void (*hold)(void);
	void (*want)(void);
} contests[] = {
	{ "mutex", hold_mutex, want_mutex },
	{ "rwlock", hold_rwlock, want_rwlock },
	{ "condition", hold_condition, want_condition },
	{ "semaphore", hold_semaphore, want_semaphore },
	{ "flock", hold_flock, want_flock },
	{ "mmap", hold_mmap, want_mmap },
	{ "inode", hold_inode, want_inode },
	{ NULL },
};

static void *holder(void *argument)
{
	const struct contest *contest = argument;

	pthread_setname_np(pthread_self(), "holder");
	contest->hold();
	done = true;
	return NULL;
}

static void *waiter(void *argument)
{
	const struct contest *contest = argument;

	sem_wait(&held);
	pthread_setname_np(pthread_self(), "waiter");
	waiter_tid = gettid();
	contest->want();
	return NULL;
}

static void contend(const struct contest *contest)
{
	pthread_t threads[2];

	sem_init(&semaphore, 0, 0);
	sem_init(&held, 0, 0);
	pthread_create(&threads[0], NULL, waiter, (void *)contest);
	pthread_create(&threads[1], NULL, holder, (void *)contest);
	pthread_join(threads[0], NULL);
	pthread_join(threads[1], NULL);
}

static void touch(size_t size, long rounds)
{
	volatile char *memory = map(size, MAP_ANONYMOUS, -1);

	madvise((void *)memory, size, MADV_NOHUGEPAGE);
	while (rounds--)
		for (size_t at = 0; at < size; at += PAGE)
			memory[at]++;
}

static void read_mapping(void)
{
	int fd = open_file();
	size_t size = lseek(fd, 0, SEEK_END);
	volatile char *memory = map(size, 0, fd);

	madvise((void *)memory, size, MADV_RANDOM);
	for (size_t at = 0; at < size; at += PAGE)
		(void)memory[at];
}

static void wait_in_vfork(void)
{
	/* NOLINTBEGIN(clang-analyzer-*): the child is meant to be slow. */
	if (!vfork()) {
		usleep(HOLD_US);
		_exit(0);
	}
	/* NOLINTEND(clang-analyzer-*) */
	wait(NULL);
}

int main(int argc, char **argv)
{
	const char *what = argc > 1 ? argv[1] : "";
	const struct contest *contest = contests;

	path = argc > 2 ? argv[2] : "";
	while (contest->name && strcmp(contest->name, what) != 0)
		contest++;
	if (contest->name)
		contend(contest);
	else if (!strcmp(what, "vfork"))
		wait_in_vfork();
	else if (!strcmp(what, "map"))
		read_mapping();
	else if (!strcmp(what, "touch") && argc == 4)
		touch(strtoul(argv[2], NULL, 10) << 20, strtol(argv[3], NULL, 10));
	else
		errx(2, "see the source for its usage");
	return 0;
}
