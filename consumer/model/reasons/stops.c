// SPDX-License-Identifier: MIT
/* Tasks that a signal or a tracer has stopped, or whose cgroup is frozen. */
#include <signal.h>

#include "consumer/model/reasons/reasons.h"

/* In signal_generate's result. */
#define SIGNAL_DELIVERED 0

struct sent_signal {
	s64 sig;
	s64 code;
	s64 pid;
	s64 result;
};

static const struct event_field signal_fields[] = {
	NUMBER_FIELD(sent_signal, sig),
	NUMBER_FIELD(sent_signal, code),
	NUMBER_FIELD(sent_signal, pid),
	NUMBER_FIELD(sent_signal, result),
	{ 0 },
};

/* NULL unless it stops a process. x86 and ARM have the same numbers. */
static const char *stop_signal_name(s64 signal)
{
	switch (signal) {
	case SIGSTOP:
		return "SIGSTOP";
	case SIGTSTP:
		return "SIGTSTP";
	case SIGTTIN:
		return "SIGTTIN";
	case SIGTTOU:
		return "SIGTTOU";
	default:
		return NULL;
	}
}

static void on_signal(void *self, const struct event *event, const void *fields)
{
	const struct sent_signal *sent = fields;
	const struct actor *sender = event_task(event), *target;
	struct reasons *reasons = self;
	struct clues *clues;

	if (sent->sig == SIGKILL && sent->code == SI_KERNEL && event->actor)
		clues_of(reasons, event->actor)->killed = (s32)sent->pid;
	if (sent->sig != SIGCONT &&
	    (!stop_signal_name(sent->sig) || sent->result != SIGNAL_DELIVERED))
		return;
	target = actor_by_tid(reasons->model, event, sent->pid);
	if (!target)
		return;
	clues = process_clues(reasons, target);
	/* SIGCONT is told of after the wakeups that it brings. */
	clues->stop = (struct deed){ .time = sent->sig == SIGCONT ? 0 : event->time };
	clues->stop_signal = (int)sent->sig;
	/* A terminal's signals come from whichever task the kernel was in. */
	if (sender && sent->code != SI_KERNEL)
		clues->stop.author = sender->who;
}

struct frozen_cgroup {
	s64 id;
};

static void on_freeze(void *self, const struct event *event, const void *fields)
{
	const struct frozen_cgroup *cgroup = fields;
	struct reasons *reasons = self;

	if (event->actor)
		reasons->freezes[reasons->freeze_count++ % KNOWN_FREEZES] =
			(struct freeze){ { event->actor->who, event->time }, cgroup->id };
}

void stops_bind(struct reasons *reasons)
{
	static const struct event_field id[] = { NUMBER_FIELD(frozen_cgroup, id), { 0 } };
	struct model *model = reasons->model;

	reasons->has_signals = model_on(model, "signal:signal_generate", signal_fields, on_signal,
					reasons);
	model_on(model, "cgroup:cgroup_freeze", id, on_freeze, reasons);
}

static bool led_to(const struct model *model, const struct deed *deed, const struct wait *wait)
{
	return deed->time && deed->time <= wait->when.start &&
	       !crosses_gap(model, deed->time, wait->when.start);
}

static bool give_signalled(struct reasons *reasons, struct wait *wait)
{
	const struct clues *clues = process_clues(reasons, wait->actor);
	struct note note = { "a signal", "because a signal had stopped it" };
	bool is_known = led_to(reasons->model, &clues->stop, wait);

	if (is_known) {
		note.subject = stop_signal_name(clues->stop_signal);
		note.phrase = reasons_text(reasons, "because %s had stopped it", note.subject);
	}
	give_reason(wait, REASON_STOPPED, note);
	if (is_known)
		wait->author = clues->stop.author;
	return true;
}

/* Only its tracer can let it go on, but anybody can kill it. */
static bool give_traced(struct reasons *reasons, struct wait *wait)
{
	static const struct note note = {
		"ptrace", "because a tracer had stopped it",
		"A debugger or strace stops its target at each event. Detach it, or trace less."
	};
	const struct actor *waker = actor_find(reasons->model, &wait->waker.task);
	const struct syscall *call = waker ? waker->call.syscall : NULL;

	give_reason(wait, REASON_STOPPED, note);
	if (!call || !strcmp(call->name, "ptrace"))
		wait->author = wait->waker.task;
	return true;
}

static bool give_frozen(struct reasons *reasons, struct wait *wait)
{
	const char *cgroup = model_cgroup(reasons->model, wait->actor);
	struct note note = { cgroup, "because it was frozen" };
	u64 latest = 0;

	/* The older freezer, which suspends use too, sleeps uninterruptibly. */
	if (cgroup && !wait->uninterruptible) {
		note.phrase = reasons_text(reasons, "because its cgroup %s was frozen", cgroup);
		note.advice = "Find out why cgroup.freeze was set, as `docker pause` and "
			      "`systemctl freeze` do.";
	}
	give_reason(wait, REASON_STOPPED, note);
	for (u32 i = 0; i < MIN(reasons->freeze_count, KNOWN_FREEZES); i++) {
		const struct freeze *freeze = &reasons->freezes[i];

		if (freeze->cgroup != wait->actor->task.cgroup || freeze->deed.time < latest ||
		    !led_to(reasons->model, &freeze->deed, wait))
			continue;
		latest = freeze->deed.time;
		wait->author = freeze->deed.author;
	}
	return true;
}

bool stop_note(struct reasons *reasons, struct wait *wait)
{
	if (likely(wait->reason != REASON_STOPPED))
		return false;
	return wait->traced ? give_traced(reasons, wait) : give_signalled(reasons, wait);
}

bool stop_explain(struct reasons *reasons, struct wait *wait, const struct signs *signs)
{
	enum sign sign = signs->site->sign;

	if (wait->reason == REASON_STOPPED)
		return true;
	/* These two began before the trace. */
	if (sign == SIGN_STOP)
		return give_signalled(reasons, wait);
	if (sign == SIGN_TRACED)
		return give_traced(reasons, wait);
	/* Where the freezer's function is inlined, get_signal() sleeps for nothing else. */
	if (sign == SIGN_FROZEN || (sign == SIGN_SIGNAL && !signs->lock && !wait->uninterruptible))
		return give_frozen(reasons, wait);
	return false;
}
