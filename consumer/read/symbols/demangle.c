// SPDX-License-Identifier: MIT
/*
 * A mangled name may refer to its own earlier parts, so a short one can stand for terabytes of text,
 * or keep libiberty busy for years with no output at all. Its callback functions keep their state
 * on the stack, so they can be left by a jump: when the buffer is full, or when a timer rings.
 */
#include "consumer/read/symbols/demangle.h"

#include <string.h>

bool is_mangled(const char *name)
{
	if (name[0] != '_' || (name[1] != 'Z' && name[1] != 'R'))
		return false;
	return strnlen(name, DEMANGLED_SIZE) < DEMANGLED_SIZE;
}

#ifdef HAVE_IBERTY
#include <libiberty/demangle.h>
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <time.h>

#define TIMER_SIGNAL (SIGRTMIN + 3)
/* Of the thread's CPU time. A real name takes microseconds. */
#define TIME_LIMIT_NS 50000000
/* After so many, names stay mangled. */
#define TIMEOUTS_MAX 20
#define ELLIPSIS "..."

enum outcome {
	BEGUN,
	WHOLE,
	CUT,
	REFUSED,
	TIMED_OUT
};

struct attempt {
	sigjmp_buf exit;
	char *buffer;
	size_t length;
};

static __thread struct attempt *volatile running;
static atomic_int timeouts;

static void on_timer(int number)
{
	if (running)
		siglongjmp(running->exit, TIMED_OUT);
}

static void install_handler(void)
{
	const struct sigaction action = { .sa_handler = on_timer, .sa_flags = SA_RESTART };

	sigaction(TIMER_SIGNAL, &action, NULL);
}

static void append(const char *text, size_t length, void *context)
{
	struct attempt *attempt = context;
	size_t room = DEMANGLED_SIZE - sizeof(ELLIPSIS) - attempt->length;
	char *end = attempt->buffer + attempt->length;

	/* For an empty name, libiberty passes NULL. */
	if (!length)
		return;
	if (length > room) {
		strcpy(mempcpy(end, text, room), ELLIPSIS);
		siglongjmp(attempt->exit, CUT);
	}
	*(char *)mempcpy(end, text, length) = '\0';
	attempt->length += length;
}

/* Rust's older mangling is also valid C++, so Rust has the first try. */
static enum outcome translate(const char *name, enum demangle_form form, struct attempt *attempt)
{
	/* Or libiberty refuses names of over 1,024 bytes. Their length bounds its recursion. */
	int options = DMGL_NO_RECURSE_LIMIT;

	if (rust_demangle_callback(name, DMGL_NO_OPTS, append, attempt))
		return WHOLE;
	attempt->length = 0;
	if (form == DEMANGLE_PARAMETERS)
		options |= DMGL_PARAMS | DMGL_ANSI | DMGL_RET_DROP;
	return cplus_demangle_v3_callback(name, options, append, attempt) ? WHOLE : REFUSED;
}

static enum outcome translate_in_time(const char *name, enum demangle_form form, char *buffer,
				      timer_t timer)
{
	const struct itimerspec limit = { .it_value.tv_nsec = TIME_LIMIT_NS };
	struct attempt attempt = { .buffer = buffer };
	enum outcome outcome = sigsetjmp(attempt.exit, false);

	if (outcome == BEGUN) {
		running = &attempt;
		timer_settime(timer, 0, &limit, NULL);
		outcome = translate(name, form, &attempt);
	}
	running = NULL;
	return outcome;
}

static bool translate_safely(const char *name, enum demangle_form form, char *buffer)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;
	struct sigevent event = { .sigev_notify = SIGEV_THREAD_ID, .sigev_signo = TIMER_SIGNAL };
	sigset_t timer_signal, mask;
	enum outcome outcome;
	timer_t timer;

	pthread_once(&once, install_handler);
	event._sigev_un._tid = gettid();
	if (timer_create(CLOCK_THREAD_CPUTIME_ID, &event, &timer))
		return false;
	sigemptyset(&timer_signal);
	sigaddset(&timer_signal, TIMER_SIGNAL);
	pthread_sigmask(SIG_UNBLOCK, &timer_signal, &mask);
	*buffer = '\0';
	outcome = translate_in_time(name, form, buffer, timer);
	timer_delete(timer);
	pthread_sigmask(SIG_SETMASK, &mask, NULL);
	if (outcome == TIMED_OUT)
		timeouts++;
	return (outcome == WHOLE || outcome == CUT) && *buffer;
}

const char *demangle(const char *name, enum demangle_form form, char buffer[DEMANGLED_SIZE])
{
	/* What follows is a version, or "plt". */
	const char *suffix = strchrnul(name, '@');
	char bare[DEMANGLED_SIZE];
	size_t length;

	if (!is_mangled(name) || timeouts >= TIMEOUTS_MAX)
		return name;
	*(char *)mempcpy(bare, name, suffix - name) = '\0';
	if (!translate_safely(bare, form, buffer))
		return name;
	length = strlen(buffer);
	snprintf(buffer + length, DEMANGLED_SIZE - length, "%s", suffix);
	return buffer;
}
#else
const char *demangle(const char *name, enum demangle_form form, char buffer[DEMANGLED_SIZE])
{
	return name;
}
#endif
