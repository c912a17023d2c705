// SPDX-License-Identifier: MIT
/*
 * Event-heavy loads.
 *
 *   load KIND ROUNDS [FILE]   one of `kinds` below, so many times
 *   load run COMMAND...       any command, its output discarded
 *
 * Prints "busy NS": for how long the load's CPU ran any task at all. That takes in a tracer's own
 * threads and leaves out idle time, so under icount it is the number of instructions.
 */
#include <err.h>
#include <fcntl.h>
#include <netinet/in.h>
#include <sched.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/timerfd.h>
#include <sys/uio.h>
#include <sys/wait.h>
#include <unistd.h>

#define USAGE "usage: load KIND ROUNDS [FILE] | run COMMAND..."
#define SMALL 64
#define BLOCK 4096

static const char *path = "/dev/zero";
static char buffer[BLOCK] __attribute__((aligned(BLOCK)));

/* Sleeps first, so that a drain which has fallen behind is charged for catching up. */
static unsigned long long busy_ns(int cpu)
{
	unsigned long long busy;
	char line[1024];
	FILE *file;
	int which;

	usleep(100 * 1000);
	file = fopen("/proc/schedstat", "r");
	if (!file)
		err(1, "/proc/schedstat");
	while (fgets(line, sizeof(line), file)) {
		if (sscanf(line, "cpu%d %*u %*u %*u %*u %*u %*u %llu", &which, &busy) == 2 &&
		    which == cpu) {
			fclose(file);
			return busy;
		}
	}
	errx(1, "/proc/schedstat has no CPU %d", cpu);
}

static pid_t start_child(void)
{
	pid_t child = fork();

	if (child < 0)
		err(1, "fork");
	return child;
}

static void await_child(void)
{
	int status;

	if (wait(&status) < 0 || status)
		errx(1, "the child failed");
}

static void call(long rounds)
{
	for (long i = 0; i < rounds; i++)
		syscall(SYS_getppid);
}

static void ping_pong(long rounds)
{
	int ping[2], pong[2];
	char ball = 0;
	pid_t child;

	/* A woken task that preempted its waker would spare it a sleep, and the round a waking. */
	if (sched_setscheduler(0, SCHED_BATCH, &(struct sched_param){ 0 }))
		err(1, "sched_setscheduler");
	if (pipe(ping) || pipe(pong))
		err(1, "pipe");
	child = start_child();
	for (long i = 0; i < rounds; i++) {
		if (child ? write(ping[1], &ball, 1) != 1 || read(pong[0], &ball, 1) != 1 :
			    read(ping[0], &ball, 1) != 1 || write(pong[1], &ball, 1) != 1)
			err(1, "round %ld", i);
	}
	if (!child)
		_exit(0);
	await_child();
}

static int open_file(int flags)
{
	int fd = open(path, flags, 0600);

	if (fd < 0)
		err(1, "%s", path);
	return fd;
}

static void read_pieces(long rounds, int flags, ssize_t size)
{
	int fd = open_file(O_RDONLY | flags);

	for (long i = 0; i < rounds; i++) {
		if (pread(fd, buffer, size, i * size) != size)
			err(1, "pread");
	}
}

static void read_small(long rounds)
{
	read_pieces(rounds, 0, SMALL);
}

static void read_direct(long rounds)
{
	read_pieces(rounds, O_DIRECT, BLOCK);
}

static void overwrite(long rounds)
{
	int fd = open_file(O_WRONLY | O_CREAT);

	for (long i = 0; i < rounds; i++) {
		if (pwrite(fd, buffer, SMALL, 0) != SMALL)
			err(1, "pwrite");
	}
}

static void look_up(long rounds)
{
	struct stat status;

	for (long i = 0; i < rounds; i++) {
		if (stat(path, &status))
			err(1, "%s", path);
	}
}

/* The kernel keeps up to eight vectors on its stack, and allocates room for more. */
static void gather(long rounds)
{
	struct iovec vectors[9] = { { buffer, SMALL } };
	int fd = open_file(O_WRONLY);

	for (long i = 0; i < rounds; i++) {
		if (writev(fd, vectors, sizeof(vectors) / sizeof(*vectors)) != SMALL)
			err(1, "writev");
	}
}

static void touch_pages(long rounds)
{
	size_t page = getpagesize(), size = rounds * page;
	char *pages = mmap(NULL, size, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	if (pages == MAP_FAILED)
		err(1, "mmap");
	madvise(pages, size, MADV_NOHUGEPAGE); /* fails only where there are no huge pages */
	for (size_t at = 0; at < size; at += page)
		(void)*(volatile char *)&pages[at];
}

static void send_to_self(long rounds)
{
	struct sockaddr_in self = { AF_INET, 0, { htonl(INADDR_LOOPBACK) }, { 0 } };
	struct sockaddr *address = (struct sockaddr *)&self;
	int fd = socket(AF_INET, SOCK_DGRAM, 0);
	socklen_t size = sizeof(self);

	if (fd < 0 || bind(fd, address, size) || getsockname(fd, address, &size) ||
	    connect(fd, address, size))
		err(1, "a socket on the loopback");
	for (long i = 0; i < rounds; i++) {
		if (send(fd, buffer, SMALL, 0) != SMALL || recv(fd, buffer, SMALL, 0) != SMALL)
			err(1, "round %ld", i);
	}
}

/* It works until the interrupt has come, since one that finds the CPU idle is not counted. */
static void expire_timers(long rounds)
{
	const struct itimerspec at_once = { .it_value.tv_nsec = 1 };
	int fd = timerfd_create(CLOCK_MONOTONIC, 0);
	uint64_t expiries;

	for (long i = 0; i < rounds; i++) {
		if (timerfd_settime(fd, 0, &at_once, NULL))
			err(1, "timerfd");
		for (volatile int step = 0; step < 500; step++)
			;
		if (read(fd, &expiries, sizeof(expiries)) < 0)
			err(1, "timerfd");
	}
}

/* Its frame makes it begin with a push, which x86's uprobes emulate and need not step over. */
static void probed_function(void)
{
	__asm__ volatile("" : : "r"(__builtin_frame_address(0)));
}

static void call_function(long rounds)
{
	void (*volatile function)(void) = probed_function;

	for (long i = 0; i < rounds; i++)
		function();
}

/* With what a round does, and the events that it is for. */
static const struct kind {
	const char *name;
	void (*repeat)(long rounds);
} kinds[] = {
	{ "syscall", call }, /* getppid(): an entry and an exit */
	{ "switch", ping_pong }, /* a byte to another process and back: two wakings and switches */
	{ "read", read_small }, /* pread() of FILE */
	{ "direct", read_direct }, /* the same past the page cache: a block request */
	{ "write", overwrite }, /* pwrite() to FILE: its file system's events */
	{ "stat", look_up }, /* stat() of FILE: a path, kmem_cache_alloc and kmem_cache_free */
	{ "gather", gather }, /* writev() to FILE: kmalloc and kfree */
	{ "fault", touch_pages }, /* a page fault, at a new address */
	{ "udp", send_to_self }, /* a packet is queued, received and consumed */
	{ "timer", expire_timers }, /* a timer's interrupt and its function */
	{ "function", call_function }, /* probed_function(), for a uprobe */
};

static const struct kind *find_kind(const char *name)
{
	for (size_t i = 0; i < sizeof(kinds) / sizeof(*kinds); i++) {
		if (!strcmp(kinds[i].name, name))
			return &kinds[i];
	}
	errx(2, "no load is called %s", name);
}

static void run(char **command)
{
	if (!start_child()) {
		dup2(open("/dev/null", O_WRONLY | O_CLOEXEC), STDOUT_FILENO);
		execvp(command[0], command);
		err(127, "%s", command[0]);
	}
	await_child();
}

int main(int argc, char **argv)
{
	int cpu = sched_getcpu();
	unsigned long long before;
	cpu_set_t only;
	long rounds;

	if (argc < 3)
		errx(2, USAGE);
	rounds = strtol(argv[2], NULL, 10);
	if (argc > 3)
		path = argv[3];
	CPU_ZERO(&only);
	CPU_SET(cpu, &only);
	if (sched_setaffinity(0, sizeof(only), &only))
		err(1, "sched_setaffinity");

	before = busy_ns(cpu);
	if (!strcmp(argv[1], "run"))
		run(argv + 2);
	else if (rounds > 0)
		find_kind(argv[1])->repeat(rounds);
	else
		errx(2, USAGE);
	printf("busy %llu\n", busy_ns(cpu) - before);
	return 0;
}
