// SPDX-License-Identifier: MIT
/* The victim was held up for a reason that the model knows, such as swap, a limit or the network. */
#include "consumer/analysis/findings/speech.h"

static void say_stall(const struct speech *speech)
{
	const struct wait *wait = &speech->stall->wait;

	if (wait->note.phrase) {
		say_lead(speech, "waited");
	} else {
		char verb[80];

		snprintf(verb, sizeof(verb), "was %s for", cause_words[cause_of_wait(wait)].state);
		say_lead(speech, verb);
	}
	say_purpose(speech, wait);
	say(speech, ".");
	say_author(speech, wait);
}

static bool judge(struct findings *findings, struct offer *offer)
{
	const struct wait *wait = offer->wait;

	/* Whoever uses a GPU waits for it. */
	if (wait->reason == REASON_GPU && !wait->author.serial)
		return judge_answer(findings, offer);
	if (wait->reason != REASON_NETWORK)
		return true;
	/* Waiting for what a peer may send is no stall, and an answer always takes a while. */
	return wait->intent == INTENT_REPLY && judge_answer(findings, offer);
}

static const struct stall_kind held = { say_stall, judge };

static const struct stall_kind *kind_of(const struct wait *wait)
{
	return wait->reason ? &held : NULL;
}

static void on_theft(void *self, const struct wait *wait)
{
	struct findings *findings = self;

	if (wait->when.extent == EXTENT_WHOLE && can_be_victim(findings->model, wait->actor, wait))
		stall_offer(findings, &(struct offer){ &held, wait->actor, wait });
}

static void subscribe(struct findings *findings)
{
	model_listen(findings->model, theft, on_theft, findings);
}

const struct lookout lookout_held = { subscribe, kind_of };
