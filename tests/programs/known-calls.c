// SPDX-License-Identifier: MIT
/* known-calls SCENE [ARG...]: makes syscalls whose arguments a test knows, and prints its pid first. */
#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

#define PAGE 4096
#define NAMELESS 1000
#define BEYOND_ALL 100000

static void count(long calls)
{
	for (long i = 0; i < calls; i++)
		syscall(SYS_pwrite64, 1000 + i, (long)0xfedcba9876540000 + i, (long)(1LL << 40) + i,
			-i);
}

static void results(void)
{
	const off_t offsets[] = { 0x7fffffff, 0x80000000, 0xffffffff, 1LL << 40, -1 };
	int fd = memfd_create("results", 0);

	for (size_t i = 0; i < sizeof(offsets) / sizeof(offsets[0]); i++)
		lseek(fd, offsets[i], SEEK_SET);
	syscall(NAMELESS, 1L, 2L, 3L, 4L, 5L, -1L);
	syscall(BEYOND_ALL, 1L, 2L, 3L, 4L, 5L, -1L);
}

static void paths(void)
{
	static char longest[2 * PAGE];

	memset(longest, 'x', sizeof(longest) - 1);
	syscall(SYS_renameat2, AT_FDCWD, "/no/old", 7, "/no/new \"\n\xc3\xa9", 1);
	syscall(SYS_mount, "source", "/no/target", "type", 0L, "private data");
	syscall(SYS_write, -1, "private data", 13L);
	syscall(SYS_chdir, longest);
	syscall(SYS_chdir, NULL);
	syscall(SYS_openat, AT_FDCWD, "/no/file", O_WRONLY | O_CREAT | O_CLOEXEC, 0640);
}

/* Paths of every length, each ending just before a page that cannot be read, and a word earlier. */
static void lengths(void)
{
	char *page = mmap(NULL, 2 * PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1,
			  0);

	mprotect(page + PAGE, PAGE, PROT_NONE);
	for (int length = 0; length < 300; length++) {
		for (int spare = 0; spare <= 8; spare += 8) {
			char *end = page + PAGE - 1 - spare;

			memset(page, 'x', PAGE);
			*end = '\0';
			syscall(SYS_mkdirat, -1, end - length, length);
		}
	}
}

/* The text, starting `offset` bytes into a mapping that has no page yet. */
static char *untouched(const char *text, size_t offset)
{
	int fd = memfd_create("path", 0);
	char *pages = mmap(NULL, 2 * PAGE, PROT_READ, MAP_SHARED, fd, 0);

	if (pages == MAP_FAILED || pwrite(fd, text, strlen(text) + 1, offset) < 0)
		err(1, "cannot map a path");
	return pages + offset;
}

static void cold(void)
{
	syscall(SYS_openat, AT_FDCWD, untouched("/no/cold", 0), O_RDONLY, 0);
	syscall(SYS_renameat2, 7, untouched("/no/first", PAGE - 4), 8, untouched("/no/second", 0),
		0);
	syscall(SYS_execve, untouched("/no/program", 0), (char *[]){ "none", NULL }, environ);
	syscall(SYS_execve, untouched("/bin/true", 0), (char *[]){ "true", NULL }, environ);
	err(1, "execve");
}

#ifdef __x86_64__
/* The upper halves of the registers hold rubbish, which a 32-bit call ignores. */
static void call32(long number, unsigned int a, unsigned int b, unsigned int c)
{
	const long rubbish = 0x55L << 32;

	__asm__ volatile("int $0x80"
			 : "+a"(number)
			 : "b"(rubbish | a), "c"(rubbish | b), "d"(rubbish | c), "S"(4), "D"(5)
			 : "memory", "r8", "r9", "r10", "r11");
}

static void compat(void)
{
	char *low = mmap(NULL, PAGE, PROT_READ | PROT_WRITE,
			 MAP_PRIVATE | MAP_ANONYMOUS | MAP_32BIT, -1, 0);
	unsigned int path = (unsigned long)memcpy(low, "/no/compat", sizeof("/no/compat"));

	call32(3, 1001, 0xfffff000, 9); /* read */
	call32(19, 1002, -2, SEEK_END); /* lseek */
	call32(295, AT_FDCWD, path, O_RDWR); /* openat */
	call32(195, path, 0x1234, 0); /* stat64 */
	call32(181, 1003, 2, 3); /* pwrite64 */
	call32(NAMELESS, 1, 2, 3);
}
#else
/* For a 32-bit build. */
static void compat(void)
{
	syscall(SYS_read, 1001, 0xfffff000, 9);
	syscall(SYS_lseek, 1002, -2, SEEK_END);
	syscall(SYS_openat, AT_FDCWD, "/no/compat", O_RDWR, 4);
	syscall(SYS_pwrite64, 1003, 0, 3, 0, 5, 1 << 8);
}
#endif

/* Leaves an event that a test can find by its number. */
static void sign(const char *name, int number)
{
	prctl(PR_SET_NAME, name);
	syscall(SYS_fsync, number);
}

static void *exec_again(void *unused)
{
	sign("second", 1002);
	execl("/proc/self/exe", "known-calls", "after-exec", NULL);
	err(1, "execl");
}

static void thread_exec(void)
{
	pthread_t thread;

	sign("first", 1001);
	pthread_create(&thread, NULL, exec_again, NULL);
	pause();
}

static int alarm_pipe[2];

static void on_alarm(int number)
{
	if (write(alarm_pipe[1], "x", 1) != 1)
		_exit(1);
}

/* Seven calls that seccomp refuses, and a read that starts again after a signal's handler. */
static void odd_ends(void)
{
	struct sock_filter code[] = { BPF_STMT(BPF_LD | BPF_W | BPF_ABS, 0),
				      BPF_JUMP(BPF_JMP | BPF_JEQ, SYS_mkdirat, 0, 1),
				      BPF_STMT(BPF_RET, SECCOMP_RET_ERRNO | EPERM),
				      BPF_STMT(BPF_RET, SECCOMP_RET_ALLOW) };
	const struct sigaction action = { .sa_handler = on_alarm, .sa_flags = SA_RESTART };
	char byte;

	if (prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &(struct sock_fprog){ 4, code }))
		err(1, "seccomp");
	for (int i = 0; i < 7; i++)
		mkdirat(AT_FDCWD, "/tmp/refused", 0700);
	if (pipe(alarm_pipe) || sigaction(SIGALRM, &action, NULL) ||
	    setitimer(ITIMER_REAL, &(struct itimerval){ .it_value.tv_usec = 300000 }, NULL) ||
	    read(alarm_pipe[0], &byte, 1) != 1)
		err(1, "cannot wait for a signal");
}

static void exec_at(char **command)
{
	syscall(SYS_execveat, AT_FDCWD, command[0], command, environ, 0);
	err(1, "execveat");
}

static void reuse_pid(void)
{
	static const char *const names[] = { "earlier", "later" };

	for (int i = 0; i < 2; i++) {
		FILE *last = fopen("/proc/sys/kernel/ns_last_pid", "we");

		/* The child has this name from its first instruction. */
		prctl(PR_SET_NAME, names[i]);
		if (!last || fputs("20000", last) < 0 || fclose(last))
			err(1, "ns_last_pid");
		if (fork() == 0)
			_exit(syscall(SYS_fsync, 1001 + i));
		wait(NULL);
	}
}

int main(int argc, char **argv)
{
	const char *scene = argc > 1 ? argv[1] : "";

	dprintf(STDOUT_FILENO, "%d\n", getpid());
	if (!strcmp(scene, "count") && argc > 2)
		count(strtol(argv[2], NULL, 10));
	else if (!strcmp(scene, "results"))
		results();
	else if (!strcmp(scene, "paths"))
		paths();
	else if (!strcmp(scene, "lengths"))
		lengths();
	else if (!strcmp(scene, "cold"))
		cold();
	else if (!strcmp(scene, "compat"))
		compat();
	else if (!strcmp(scene, "thread-exec"))
		thread_exec();
	else if (!strcmp(scene, "after-exec"))
		syscall(SYS_fsync, 1003);
	else if (!strcmp(scene, "odd-ends"))
		odd_ends();
	else if (!strcmp(scene, "exec-at") && argc > 2)
		exec_at(argv + 2);
	else if (!strcmp(scene, "reuse-pid"))
		reuse_pid();
	else
		errx(2, "unknown scene");
	return 0;
}
