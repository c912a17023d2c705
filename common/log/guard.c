// SPDX-License-Identifier: MIT
#include <pthread.h>
#include <setjmp.h>
#include <ucontext.h>

#include "common/log/guard.h"
#include "common/log/thread.h"

/*
 * A program's handler may pass a signal on to the one that it replaced, or put that one back, and
 * that one may be ours. So each action that we displace has an entry point of its own, which
 * passes signals to it alone. Then no chain is a loop, and none leads to a handler that was removed.
 */
#define LAYERS 16

enum layer_state {
	LAYER_FREE,
	LAYER_FILLING,
	LAYER_READY
};

static struct layer {
	enum layer_state state;
	struct sigaction displaced;
} layers[LAYERS];

static __thread sigjmp_buf *escape LOG_TLS_MODEL;

/* The instruction runs again, and faults again, when the handler returns. */
static bool is_fault(const siginfo_t *info)
{
	return info->si_code > 0 && info->si_code != BUS_MCEERR_AO;
}

static void pass_on(const struct sigaction *action, siginfo_t *info, void *context)
{
	const struct sigaction by_default = { .sa_handler = SIG_DFL };

	if (action->sa_handler == SIG_IGN && !is_fault(info))
		return;
	if (action->sa_handler == SIG_DFL || action->sa_handler == SIG_IGN) {
		sigaction(SIGBUS, &by_default, NULL);
		if (!is_fault(info))
			raise(SIGBUS);
		return;
	}
	if (action->sa_flags & SA_RESETHAND)
		sigaction(SIGBUS, &by_default, NULL);
	if (action->sa_flags & SA_SIGINFO)
		action->sa_sigaction(SIGBUS, info, context);
	else
		action->sa_handler(SIGBUS);
}

static void handle(const struct layer *layer, siginfo_t *info, void *context)
{
	bool fault = info && is_fault(info);

	if (fault && escape) {
		pthread_sigmask(SIG_SETMASK, &((ucontext_t *)context)->uc_sigmask, NULL);
		siglongjmp(*escape, 1);
	}
	if (!fault || !log_thread_absorb_fault(info->si_addr))
		pass_on(&layer->displaced, info ?: &(siginfo_t){ .si_signo = SIGBUS }, context);
}

/* clang-format off */
#define EACH_LAYER(f) \
	f(0) f(1) f(2) f(3) f(4) f(5) f(6) f(7) f(8) f(9) f(10) f(11) f(12) f(13) f(14) f(15)
/* clang-format on */

#define DEFINE_ENTRY(n)                                                   \
	static void entry_##n(int signal, siginfo_t *info, void *context) \
	{                                                                 \
		handle(&layers[n], info, context);                        \
	}
#define LIST_ENTRY(n) entry_##n,

EACH_LAYER(DEFINE_ENTRY)

static void (*const entries[LAYERS])(int, siginfo_t *, void *) = { EACH_LAYER(LIST_ENTRY) };

static int layer_of(const struct sigaction *action)
{
	for (int i = 0; i < LAYERS; i++)
		if (action->sa_sigaction == entries[i])
			return i;
	return -1;
}

static int layer_over(const struct sigaction *action)
{
	for (int i = 0; i < LAYERS; i++) {
		struct layer *layer = &layers[i];
		enum layer_state state = LAYER_FREE;

		if (log_exchange_if(layer->state, &state, LAYER_FILLING)) {
			layer->displaced = *action;
			log_set(layer->state, LAYER_READY);
			return i;
		}
		if (state == LAYER_READY && layer->displaced.sa_handler == action->sa_handler &&
		    layer->displaced.sa_flags == action->sa_flags)
			return i;
	}
	return -1;
}

/* What to install if the program wants `action`. It keeps that one's mask and choice of stack. */
static bool cover(struct sigaction *action)
{
	int layer = layer_of(action);

	if (layer < 0)
		layer = layer_over(action);
	if (layer < 0)
		return false;
	if (action->sa_handler == SIG_DFL || action->sa_handler == SIG_IGN)
		action->sa_flags = SA_ONSTACK | SA_RESTART;
	action->sa_flags = (action->sa_flags | SA_SIGINFO) & ~SA_RESETHAND;
	action->sa_sigaction = entries[layer];
	return true;
}

enum log_guard_state log_guard_install(void)
{
	struct sigaction expected, wanted, found;

	if (sigaction(SIGBUS, NULL, &expected))
		return LOG_GUARD_FAILED;
	/* signal() puts a handler back without its flags. */
	if (layer_of(&expected) >= 0 && expected.sa_flags & SA_SIGINFO)
		return LOG_GUARD_INTACT;
	for (wanted = expected; cover(&wanted); wanted = found) {
		if (sigaction(SIGBUS, &wanted, &found))
			return LOG_GUARD_FAILED;
		if (found.sa_handler == expected.sa_handler ||
		    found.sa_handler == wanted.sa_handler)
			return LOG_GUARD_RESTORED;
		/* Another thread set `found` meanwhile, and it must not be lost. */
		expected = wanted;
	}
	sigaction(SIGBUS, &wanted, NULL);
	return LOG_GUARD_FAILED;
}

enum log_guard_state log_guard_arm(void)
{
	enum log_guard_state state = log_guard_install();
	sigset_t bus, before;

	if (state == LOG_GUARD_FAILED)
		return state;
	sigemptyset(&bus);
	sigaddset(&bus, SIGBUS);
	pthread_sigmask(SIG_UNBLOCK, &bus, &before);
	return sigismember(&before, SIGBUS) ? LOG_GUARD_RESTORED : state;
}

bool log_guard_run(void (*touch)(void *), void *argument)
{
	sigjmp_buf here;

	if (sigsetjmp(here, false)) {
		escape = NULL;
		return false;
	}
	escape = &here;
	__atomic_signal_fence(__ATOMIC_SEQ_CST);
	touch(argument);
	__atomic_signal_fence(__ATOMIC_SEQ_CST);
	escape = NULL;
	return true;
}
