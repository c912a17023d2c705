// SPDX-License-Identifier: MIT
/* The victim was blocked, waited for a lock or an answer, or slept until another task woke it. */
#include "consumer/analysis/findings/speech.h"

/* An answer that only takes the other's own work is slow from so many thresholds on. */
#define ANSWER_THRESHOLDS 5
/* A sleep stands out if there were so many before it, and it is so many times their mean. */
#define UNUSUAL 8

static void say_wait(const struct speech *speech, const char *verb, const char *purpose)
{
	const struct wait *wait = &speech->stall->wait;

	say_lead(speech, verb);
	say_purpose(speech, wait);
	if (!wait->note.phrase)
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
	say_wait(speech, speech->stall->wait.note.phrase ? "waited" : "was blocked for", "");
	if (!speech->origin->depth && !speech->stall->spot)
		say_remedy(speech);
}

static void say_lock(const struct speech *speech)
{
	say_wait(speech, "waited", " for a lock");
}

static void say_reply(const struct speech *speech)
{
	say_wait(speech, "waited", " for an answer");
}

static void say_asleep(const struct speech *speech)
{
	const struct stall *stall = speech->stall;

	say_wait(speech,
		 stall->wait.note.phrase || stall->wait.intent == INTENT_CHILD ? "waited" :
										 "slept for",
		 "");
	if (speech->origin->depth && stall->lacks_calls)
		say(speech,
		    " It may have been waiting for a lock, or only for work: to tell, record "
		    "with -e default,syscalls.");
}

bool judge_answer(struct findings *findings, struct offer *offer)
{
	bool selected = findings->model->selector.by_task;

	if (!findings->request->threshold_ns)
		offer->threshold = THRESHOLD_NS * (selected ? 1 : ANSWER_THRESHOLDS);
	if (offer->lost_ns >= offer->threshold)
		return true;
	offer->is_mere = true;
	offer->score /= DISCOUNT;
	return selected;
}

static bool judge_reply(struct findings *findings, struct offer *offer)
{
	enum cause cause = offer->share.cause;

	if (cause_is_own(cause) || cause == CAUSE_UNSEEN || cause == CAUSE_NETWORK ||
	    offer_is_queueing(offer))
		return judge_answer(findings, offer);
	return true;
}

/* A grace period of RCU's takes a few ticks by design. */
static bool judge_blocked(struct findings *findings, struct offer *offer)
{
	const struct waker *waker = &offer->wait->waker;
	bool is_by_rcu = waker->interrupt ?
				 waker->interrupt->is_rcu :
				 waker->task.comm && !strncmp(waker->task.comm, "rcu", 3);

	if (is_by_rcu && offer->share.cause <= CAUSE_SLEEPING && !findings->request->threshold_ns)
		offer->threshold = THRESHOLD_NS * ANSWER_THRESHOLDS;
	return true;
}

static void note_doubt(struct findings *findings, const struct offer *offer)
{
	struct stall stall;

	if (findings->doubt && findings->doubt->duration >= offer->lost_ns)
		return;
	stall_make(findings, &stall, offer);
	stall_free(findings, findings->doubt);
	findings->doubt = stall_keep(findings, &stall);
}

/*
 * A wait for a result, or for a lock of a kind that is not known, looks like a wait for work. It is
 * taken for a stall if another task was busy for nearly all of it, and they are more than a program
 * and its reader. Where syscalls show most locks, it must also be unusual for that thread.
 */
static bool looks_like_lock(struct findings *findings, const struct offer *offer)
{
	const struct victim *victim = victim_of(findings, offer->actor);
	const struct who *waker = &offer->wait->waker.task;
	bool is_sibling = waker->pid == offer->actor->who.pid;

	if (offer->wait->call) {
		if (!is_sibling || victim->sleeps < UNUSUAL ||
		    offer->lost_ns / UNUSUAL < victim->slept_ns / victim->sleeps)
			return false;
	} else {
		if (!is_sibling && offer->share.task.serial == waker->serial)
			return false;
		if (offer->share.cause == CAUSE_SLEEPING)
			note_doubt(findings, offer);
	}
	return offer->share.cause == CAUSE_RUNNING && offer->share.ns >= offer->lost_ns / 4 * 3;
}

static bool judge_asleep(struct findings *findings, struct offer *offer)
{
	offer->score /= DISCOUNT;
	if (!findings->model->selector.by_task)
		return looks_like_lock(findings, offer);
	offer->is_mere = offer->share.cause == CAUSE_SLEEPING || offer->lost_ns < THRESHOLD_NS;
	return true;
}

static const struct stall_kind blocked = { say_blocked, judge_blocked };
static const struct stall_kind lock = { say_lock, .word = "lock" };
static const struct stall_kind reply = { say_reply, judge_reply };
static const struct stall_kind asleep = { say_asleep, judge_asleep, .may_be_choice = true };

static const struct stall_kind *kind_of(const struct wait *wait)
{
	if (wait->kind > WAIT_BLOCKED)
		return NULL;
	if (wait->intent == INTENT_LOCK)
		return &lock;
	if (wait->intent == INTENT_REPLY)
		return &reply;
	if (wait->kind == WAIT_BLOCKED && wait->intent == INTENT_UNSURE)
		return &blocked;
	return wait->waker.task.serial ? &asleep : NULL;
}

static bool sleep_may_be_stall(struct findings *findings, const struct wait *wait)
{
	const struct model *model = findings->model;
	const struct actor *waker;

	if (wait->intent != INTENT_UNSURE || wait->actor->of_kernel)
		return false;
	if (!model->selector.by_task &&
	    when_length(&wait->when) < stall_threshold(findings, wait->actor, wait->prio))
		return false;
	/* Without one of these, an interrupt's wakeups would seem to come from its victim. */
	if (!model->has.waker_contexts && !model->has.irqs && !model->has.vectors)
		return false;
	waker = actor_find(model, &wait->waker.task);
	return waker && (!waker->exit_time || (model->selector.by_task && wait->call &&
					       waker->creator != wait->actor->who.serial));
}

static void take(struct findings *findings, struct offer *offer)
{
	if (offer->kind != &asleep || sleep_may_be_stall(findings, offer->wait))
		stall_offer(findings, offer);
}

const struct lookout lookout_sleep = { .kind_of = kind_of, .take = take };
