// SPDX-License-Identifier: MIT
/* The victim was blocked, waited for a lock, or slept until another task woke it. */
#include "consumer/analysis/findings/speech.h"

static void say_chain(const struct speech *speech)
{
	const struct origin *origin = speech->origin;

	say(speech, ", until ");
	say_task(speech, &origin->chain[0]);
	say(speech, " woke it. ");
	for (u32 i = 1; i < origin->depth; i++) {
		say(speech,
		    i == 1 ? "That task had itself waited for " : ", which had waited for ");
		say_task(speech, &origin->chain[i]);
	}
	say(speech, origin->depth > 1 ? ", which" : "That task");
	say_origin(speech);
}

static void say_wait(const struct speech *speech, const char *verb, const char *purpose)
{
	const struct wait *wait = &speech->stall->wait;

	say_lead(speech, verb);
	say_call(speech, wait);
	say(speech, "%s", purpose);
	if (speech->origin->depth) {
		say_chain(speech);
		return;
	}
	say_woken(speech, wait);
	say(speech, ".");
}

static void say_blocked(const struct speech *speech)
{
	say_wait(speech, "was blocked for", "");
	if (!speech->origin->depth)
		say_remedy(speech);
}

static void say_lock(const struct speech *speech)
{
	say_wait(speech, "waited", " for a lock");
}

static void say_asleep(const struct speech *speech)
{
	say_wait(speech, "slept for", "");
	if (speech->origin->depth && !speech->stall->wait.call)
		say(speech,
		    " It may have been waiting for a lock, or only for work: to tell, record "
		    "with -e default,syscalls.");
}

static const char *find_word(const struct stall *stall)
{
	if (stall->origin.doing == WAIT_DISK)
		return "block";
	if (stall->origin.depth)
		return "wakers";
	return stall->wait.uninterruptible ? "unknown" : "none";
}

static double weigh_sleep(const struct stall *stall)
{
	return 1.0 / DISCOUNT;
}

static const struct stall_kind blocked = { .find_word = find_word, .tell = say_blocked };
static const struct stall_kind lock = { "lock", .tell = say_lock };
static const struct stall_kind asleep = {
	.find_word = find_word, .tell = say_asleep, .weight = weigh_sleep, .may_be_choice = true
};

static const struct stall_kind *kind_of(const struct wait *wait)
{
	if (wait->kind == WAIT_BLOCKED)
		return &blocked;
	if (wait->kind != WAIT_SLEEP || !wait->waker.task.serial)
		return NULL;
	return wait->intent == INTENT_LOCK ? &lock : &asleep;
}

/*
 * With no syscall to show it, a wait for a lock looks like a wait for work. It is taken for a stall
 * if another task was busy for nearly all of it, and they are more than a program and its reader.
 */
static bool looks_like_lock(struct findings *findings, const struct wait *wait)
{
	const struct origin *origin;
	struct stall stall;

	stall_init(findings, &stall, &asleep, wait->actor, wait);
	origin_follow_wakers(findings, &stall.origin, wait->actor, wait, stall.duration);
	origin = &stall.origin;
	if (!origin->depth || (origin->depth < 2 && origin->chain[0].pid != stall.victim.pid))
		return false;
	if (origin->doing == WAIT_SLEEP && !wait->call &&
	    (!findings->doubt || stall.duration > findings->doubt->duration)) {
		stall_free(findings, findings->doubt);
		findings->doubt = stall_keep(findings, &stall);
	}
	return origin->doing == DOING_WORK && origin->ns >= stall.duration / 4 * 3;
}

static bool sleep_is_stall(struct findings *findings, const struct wait *wait)
{
	const struct model *model = findings->model;
	const struct actor *waker;

	if (wait->intent == INTENT_CHOICE || wait->actor->of_kernel ||
	    when_length(&wait->when) < stall_threshold(findings, wait->actor, wait->prio))
		return false;
	/* Without one of these, an interrupt's wakeups would seem to come from its victim. */
	if (!model->has.waker_contexts && !model->has.irqs && !model->has.vectors)
		return false;
	waker = actor_find(model, &wait->waker.task);
	if (!waker || waker->exit_time)
		return false;
	return model->selector.by_task || looks_like_lock(findings, wait);
}

static void on_wait(void *self, const struct wait *wait)
{
	struct findings *findings = self;

	if (wait->kind > WAIT_BLOCKED || when_length(&wait->when) < findings->notable_ns ||
	    !wait_is_judged(findings, wait))
		return;
	if (wait->kind == WAIT_BLOCKED)
		stall_offer(findings, &blocked, wait);
	else if (wait->intent == INTENT_LOCK)
		stall_offer(findings, &lock, wait);
	else if (sleep_is_stall(findings, wait))
		stall_offer(findings, &asleep, wait);
}

static void subscribe(struct findings *findings)
{
	model_listen(findings->model, wait, on_wait, findings);
}

const struct cause cause_sleep = { subscribe, kind_of };
