// SPDX-License-Identifier: MIT
/*
 * Stacks of known shapes, without frame pointers. Most end in leaf(), which calls getppid().
 *
 *   stack-shapes SHAPE...
 */
#pragma GCC optimize("omit-frame-pointer", "no-optimize-sibling-calls", "no-ipa-icf")

#include <alloca.h>
#include <err.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <time.h>
#include <ucontext.h>
#include <unistd.h>

#define KEPT __attribute__((__noinline__, __used__, __noclone__)) static
#define OTHER_STACK (64 << 10)

static volatile long sink;
static char other_stack[OTHER_STACK] __attribute__((__aligned__(16)));

/* The compiler must assume that the memory is read. */
static void use(void *memory)
{
	__asm__ volatile("" : : "r"(memory) : "memory");
}

KEPT void leaf(void)
{
	sink = getppid();
}

KEPT void plain(void)
{
	leaf();
}

KEPT int compare(const void *a, const void *b)
{
	leaf();
	return 0;
}

KEPT void library(void)
{
	int pair[2] = { 0 };

	qsort(pair, 2, sizeof(*pair), compare);
}

KEPT void *in_thread(void *unused)
{
	leaf();
	return NULL;
}

KEPT void *forks(void *unused)
{
	if (!fork()) {
		leaf();
		_exit(0);
	}
	wait(NULL);
	return NULL;
}

static void run_thread(void *(*function)(void *))
{
	pthread_t id;

	if (pthread_create(&id, NULL, function, NULL) || pthread_join(id, NULL))
		errx(1, "cannot run a thread");
}

static void thread(void)
{
	run_thread(in_thread);
}

static void child(void)
{
	run_thread(forks);
}

KEPT void handler(int number)
{
	leaf();
}

KEPT void raises(int flags)
{
	struct sigaction action = { .sa_handler = handler, .sa_flags = flags };

	sigaction(SIGUSR1, &action, NULL);
	raise(SIGUSR1);
}

KEPT void signalled(void)
{
	raises(0);
}

KEPT void signal_stack(void)
{
	sigaltstack(&(stack_t){ .ss_sp = other_stack, .ss_size = OTHER_STACK }, NULL);
	raises(SA_ONSTACK);
}

/* Most of its pages are never touched. */
KEPT void takes(size_t size)
{
	use(alloca(size));
	leaf();
}

KEPT void wide(void)
{
	takes(200 << 10);
}

KEPT void too_wide(void)
{
	takes(1 << 20);
}

KEPT void descend(int levels) /* NOLINT(misc-no-recursion) */
{
	if (levels)
		descend(levels - 1);
	else
		leaf();
	sink = levels;
}

KEPT void deep(void)
{
	descend(399);
}

KEPT void too_deep(void)
{
	descend(999);
}

KEPT void in_coroutine(void)
{
	leaf();
}

static void coroutine(void)
{
	ucontext_t caller, callee;

	getcontext(&callee);
	callee.uc_stack = (stack_t){ .ss_sp = other_stack, .ss_size = OTHER_STACK };
	callee.uc_link = &caller;
	makecontext(&callee, in_coroutine, 0);
	swapcontext(&caller, &callee);
}

KEPT void left(void)
{
	plain();
}

KEPT void right(void)
{
	plain();
}

/* Two stacks that differ only in one return address, often enough to become known. */
KEPT void turns(void)
{
	for (int i = 0; i < 3000; i++) {
		if (i % 3)
			left();
		else
			right();
		if (i % 100 == 0)
			usleep(5000);
	}
}

KEPT void secret(void)
{
	char text[4096];

	for (size_t i = 0; i < sizeof(text); i++)
		text[i] = (char)('a' + i % 8 * 3);
	use(text);
	leaf();
}

/* The frame pointer leads to a return to plain(), and then to text that could be an address. */
KEPT void false_frames(void)
{
#ifdef __x86_64__
	unsigned long words[4] = { (unsigned long)&words[2], (unsigned long)plain + 1 };
	long number = SYS_getppid;

	/* A function that calls none would keep them below its stack pointer. */
	sink = getpid();
	strcpy((char *)&words[3], "adgjmp");
	__asm__ volatile("mov %1, %%rbp; syscall"
			 : "+a"(number)
			 : "r"(words)
			 : "rbp", "rcx", "r11", "memory");
#endif
}

KEPT void reads_clock(void)
{
	clock_t end = clock() + CLOCKS_PER_SEC / 5;
	struct timespec now;

	while (clock() < end)
		for (int i = 0; i < 10000; i++)
			clock_gettime(CLOCK_MONOTONIC_COARSE, &now);
}

#define SHAPE(name)         \
	{                   \
#name, name \
	}

static const struct {
	const char *name;
	void (*run)(void);
} shapes[] = {
	SHAPE(plain),	  SHAPE(library),     SHAPE(thread),	   SHAPE(child),
	SHAPE(signalled), SHAPE(wide),	      SHAPE(signal_stack), SHAPE(deep),
	SHAPE(too_wide),  SHAPE(too_deep),    SHAPE(coroutine),	   SHAPE(turns),
	SHAPE(secret),	  SHAPE(reads_clock), SHAPE(false_frames),
};

int main(int argc, char **argv)
{
	for (int i = 1; i < argc; i++) {
		size_t shape = 0;

		while (strcmp(shapes[shape].name, argv[i]) != 0)
			if (++shape == sizeof(shapes) / sizeof(*shapes))
				errx(2, "no shape %s", argv[i]);
		shapes[shape].run();
	}
	return 0;
}
