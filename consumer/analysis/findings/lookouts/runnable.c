// SPDX-License-Identifier: MIT
/* The victim was ready, and waited for a CPU. */
#include "consumer/analysis/findings/speech.h"

/* Equals take turns, and a CPU takes a while to wake. */
#define TURN_NS MS

static void say_stall(const struct speech *speech)
{
	say_lead(speech, "waited");
	say_runnable(speech);
}

bool offer_is_queueing(const struct offer *offer)
{
	const struct hindrance *blocker = example_blocker(offer->example);

	if (offer->share.cause == CAUSE_IDLE)
		return true;
	if (offer->share.cause != CAUSE_RUNNABLE)
		return false;
	if (offer->example && offer->example->wait.prio < PRIO_FAIR)
		return false;
	return !blocker || blocker->blocker_prio >= PRIO_FAIR;
}

static bool judge(struct findings *findings, struct offer *offer)
{
	if (!offer_is_queueing(offer))
		return true;
	if (offer->lost_ns < MIN(offer->threshold, TURN_NS))
		return false;
	/* A task that always has work expects to share its CPU. */
	if (!offer->wait->woken && !findings->model->selector.by_task) {
		offer->score /= DISCOUNT;
		offer->threshold /= findings->request->threshold_ns ? DISCOUNT : 1;
	}
	return true;
}

static const struct stall_kind runnable = { say_stall, judge };

static const struct stall_kind *kind_of(const struct wait *wait)
{
	return wait->kind == WAIT_RUNNABLE ? &runnable : NULL;
}

const struct lookout lookout_runnable = { .kind_of = kind_of };
