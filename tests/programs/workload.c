// SPDX-License-Identifier: MIT
/*
 * workload SECONDS NAME:ACTION:AMOUNT:PAUSE_MS[:PATH]... is the incidents' stand-in for an
 * application. Each operand is a thread of that name, which pauses and then acts, over and over
 * until SECONDS have passed or SIGTERM comes. With 0 seconds it does so once.
 *
 * An action is a function of the same name, so that a report can be asked for it. At the end each
 * thread says on stderr how long it neither ran nor paused: in all, and in its worst round.
 */
#include <arpa/inet.h>
#include <err.h>
#include <fcntl.h>
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <time.h>
#include <unistd.h>

#define PAGE 4096
#define MIB (1L << 20)
#define MAX_THREADS 32
#define PAGES_PER_ROUND 16
#define FRAMES_PER_TEXTURE 25

/* Keeps its own name and code, however much it is like another. */
#if __has_attribute(noipa)
#define NAMED static __attribute__((noipa))
#else
#define NAMED static __attribute__((noinline))
#endif
#define INLINED static inline __attribute__((always_inline))

struct thread {
	char name[16];
	const struct action *action;
	long amount;
	long pause_ms;
	int fd; /* of PATH */
	char *memory;
	long rounds;
	pthread_t id;
};

struct action {
	const char *name;
	void (*act)(struct thread *thread);
	void (*prepare)(struct thread *thread);
};

static pthread_mutex_t table_lock = PTHREAD_MUTEX_INITIALIZER;
static sem_t jobs;
static atomic_bool over;
static double end_ms;

static double clock_ms(clockid_t clock)
{
	struct timespec time;

	clock_gettime(clock, &time);
	return time.tv_sec * 1e3 + time.tv_nsec / 1e6;
}

INLINED void compute(double ms)
{
	double end = clock_ms(CLOCK_MONOTONIC) + ms;

	while (clock_ms(CLOCK_MONOTONIC) < end) {
		for (int i = 0; i < 50000; i++)
			__asm__ volatile("");
#ifdef __x86_64__
		/* An emulator that counts instructions turns to the next CPU at a pause. */
		__builtin_ia32_pause();
#endif
	}
}

INLINED char *map(long size, int flags, int fd)
{
	char *memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | flags, fd, 0);

	if (memory == MAP_FAILED)
		err(1, "mmap");
	return memory;
}

INLINED void map_and_unmap(long size, int flags)
{
	if (munmap(map(size, MAP_ANONYMOUS | flags, -1), size))
		err(1, "munmap");
}

INLINED void read_random_pages(struct thread *thread)
{
	for (int i = 0; i < PAGES_PER_ROUND; i++)
		(void)*(volatile char *)&thread->memory[random() % (thread->amount * MIB)];
}

/* These three compute for AMOUNT ms. */
NAMED void crunch(struct thread *thread)
{
	compute(thread->amount);
}

NAMED void generate_code(struct thread *thread)
{
	compute(thread->amount);
}

NAMED void plan_route(struct thread *thread)
{
	compute(thread->amount);
}

/* These two hold one mutex: for a moment, and for AMOUNT ms. */
NAMED void look_up(struct thread *thread)
{
	pthread_mutex_lock(&table_lock);
	if (pthread_mutex_unlock(&table_lock))
		errx(1, "%s cannot unlock", thread->name);
}

NAMED void rehash_table(struct thread *thread)
{
	pthread_mutex_lock(&table_lock);
	compute(thread->amount);
	pthread_mutex_unlock(&table_lock);
}

/* These two map AMOUNT MiB and unmap it. The second fills it, under mmap_lock. */
NAMED void map_scratch(struct thread *thread)
{
	map_and_unmap(thread->amount * MIB, 0);
}

NAMED void load_index(struct thread *thread)
{
	map_and_unmap(thread->amount * MIB, MAP_POPULATE);
}

/* These two write to PATH in one call: AMOUNT bytes to its end, and AMOUNT MiB to its start. */
NAMED void append_record(struct thread *thread)
{
	if (lseek(thread->fd, 0, SEEK_END) < 0 ||
	    write(thread->fd, thread->memory, thread->amount) < 0)
		err(1, "write");
}

NAMED void dump_state(struct thread *thread)
{
	if (pwrite(thread->fd, thread->memory, thread->amount * MIB, 0) < 0)
		err(1, "pwrite");
}

/* These two read here and there in AMOUNT MiB: of the heap, and of PATH, which is mapped. */
NAMED void walk_heap(struct thread *thread)
{
	read_random_pages(thread);
}

NAMED void search_index(struct thread *thread)
{
	read_random_pages(thread);
}

/* Connects to port AMOUNT on the loopback, and hangs up. */
NAMED void open_connection(struct thread *thread)
{
	struct sockaddr_in server = { .sin_family = AF_INET,
				      .sin_port = htons(thread->amount),
				      .sin_addr.s_addr = htonl(INADDR_LOOPBACK) };
	int fd = socket(AF_INET, SOCK_STREAM, 0);

	if (fd < 0 || connect(fd, (struct sockaddr *)&server, sizeof(server)))
		err(1, "connect");
	close(fd);
}

/* A pool: one posts a job, and another waits for it and computes for AMOUNT ms. */
NAMED void post_job(struct thread *thread)
{
	if (sem_post(&jobs))
		err(1, "%s", thread->name);
}

NAMED void take_job(struct thread *thread)
{
	if (!sem_wait(&jobs) && !over)
		compute(thread->amount);
}

NAMED void await_texture(long ms)
{
	if (usleep(ms * 1000))
		err(1, "usleep");
}

static void mark(const char *text)
{
	const char *fd = getenv("RUBATO_MARK_FD");

	if (!fd || write(atoi(fd), text, strlen(text)) < 0)
		errx(1, "cannot mark: use rubato mark --run");
}

/* A span of marks, "frame", which computes for 4 ms and now and then sleeps for AMOUNT ms. */
NAMED void draw_frame(struct thread *thread)
{
	mark("\002frame");
	compute(4);
	if (thread->rounds % FRAMES_PER_TEXTURE == FRAMES_PER_TEXTURE - 1)
		await_texture(thread->amount);
	mark("\003frame");
}

static void map_zeroes(struct thread *thread)
{
	thread->memory = map(thread->amount * MIB, MAP_ANONYMOUS | MAP_NORESERVE, -1);
}

static void fill_heap(struct thread *thread)
{
	map_zeroes(thread);
	madvise(thread->memory, thread->amount * MIB, MADV_NOHUGEPAGE);
	for (long at = 0; at < thread->amount * MIB; at += PAGE)
		thread->memory[at] = 1;
}

static void map_file(struct thread *thread)
{
	thread->memory = map(thread->amount * MIB, 0, thread->fd);
	madvise(thread->memory, thread->amount * MIB, MADV_RANDOM);
}

#define ACTION(function, preparation)            \
	{                                        \
#function, function, preparation \
	}

static const struct action actions[] = {
	ACTION(crunch, NULL),		ACTION(generate_code, NULL),
	ACTION(plan_route, NULL),	ACTION(look_up, NULL),
	ACTION(rehash_table, NULL),	ACTION(map_scratch, NULL),
	ACTION(load_index, NULL),	ACTION(append_record, map_zeroes),
	ACTION(dump_state, map_zeroes), ACTION(walk_heap, fill_heap),
	ACTION(search_index, map_file), ACTION(open_connection, NULL),
	ACTION(post_job, NULL),		ACTION(take_job, NULL),
	ACTION(draw_frame, NULL),	{},
};

static double off_cpu_ms(void)
{
	return clock_ms(CLOCK_MONOTONIC) - clock_ms(CLOCK_THREAD_CPUTIME_ID);
}

static void *repeat(void *argument)
{
	struct thread *thread = argument;
	double total = 0, worst = 0;

	prctl(PR_SET_NAME, thread->name);
	if (thread->action->prepare)
		thread->action->prepare(thread);
	fprintf(stderr, "%s.ready 1\n", thread->name);
	do {
		double before = off_cpu_ms(), waited;

		if (thread->pause_ms)
			usleep(thread->pause_ms * 1000);
		thread->action->act(thread);
		waited = off_cpu_ms() - before - thread->pause_ms;
		total += waited;
		worst = waited > worst ? waited : worst;
		thread->rounds++;
	} while (!over && clock_ms(CLOCK_MONOTONIC) < end_ms);
	fprintf(stderr, "%s.rounds %ld\n%s.waited_ms %.0f\n%s.worst_ms %.0f\n", thread->name,
		thread->rounds, thread->name, total, thread->name, worst);
	return NULL;
}

static void parse(struct thread *thread, const char *text)
{
	char action[32], path[256] = "";

	if (sscanf(text, "%15[^:]:%31[^:]:%ld:%ld:%255s", thread->name, action, &thread->amount,
		   &thread->pause_ms, path) < 4)
		errx(2, "%s is not NAME:ACTION:AMOUNT:PAUSE_MS[:PATH]", text);
	thread->action = actions;
	while (thread->action->name && strcmp(thread->action->name, action))
		thread->action++;
	if (!thread->action->name)
		errx(2, "there is no action %s", action);
	thread->fd = *path ? open(path, O_RDWR | O_CREAT, 0600) : -1;
	if (*path && thread->fd < 0)
		err(1, "%s", path);
}

static void stop(int number)
{
	over = number == SIGTERM;
}

int main(int argc, char **argv)
{
	static struct thread threads[MAX_THREADS];
	int count = argc - 2;

	if (count < 1 || count > MAX_THREADS)
		errx(2, "usage: workload SECONDS NAME:ACTION:AMOUNT:PAUSE_MS[:PATH]...");
	for (int i = 0; i < count; i++)
		parse(&threads[i], argv[i + 2]);
	sem_init(&jobs, 0, 0);
	signal(SIGTERM, stop);
	end_ms = clock_ms(CLOCK_MONOTONIC) + atof(argv[1]) * 1e3;
	for (int i = 1; i < count; i++)
		if (pthread_create(&threads[i].id, NULL, repeat, &threads[i]))
			errx(1, "cannot start %s", threads[i].name);
	repeat(&threads[0]);
	over = true;
	for (int i = 1; i < count; i++)
		sem_post(&jobs);
	for (int i = 1; i < count; i++)
		pthread_join(threads[i].id, NULL);
	return 0;
}
