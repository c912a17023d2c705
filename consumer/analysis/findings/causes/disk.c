// SPDX-License-Identifier: MIT
/* The victim waited for block requests. */
#include "consumer/analysis/findings/speech.h"

static void say_stall(const struct speech *speech)
{
	say_lead(speech, "waited");
	say_call(speech, &speech->stall->wait);
	say_request(speech);
}

static const struct stall_kind disk = { "block", .tell = say_stall };

static const struct stall_kind *kind_of(const struct wait *wait)
{
	return wait->kind == WAIT_DISK ? &disk : NULL;
}

/* A long fsync or read is one stall, although each of its requests may be quick. */
static void add_to_call(struct findings *findings, const struct wait *wait)
{
	struct burst *burst = burst_of(findings, wait->actor, &disk, true);

	if (!burst)
		return;
	burst_extend(burst, wait);
	if (burst->rounds == 1 || burst->last > burst->lead) {
		burst->lead = burst->last;
		burst->wait.transfer = wait->transfer;
	}
}

static void on_wait(void *self, const struct wait *wait)
{
	struct findings *findings = self;

	if (!kind_of(wait) || !wait_is_judged(findings, wait))
		return;
	if (wait->call)
		add_to_call(findings, wait);
	else if (when_length(&wait->when) >= findings->notable_ns &&
		 (wait->uninterruptible || !wait->actor->of_kernel))
		stall_offer(findings, &disk, wait);
}

static void on_call(void *self, const struct call *call)
{
	burst_end(self, call->actor, &disk, burst_of(self, call->actor, &disk, false));
}

static void subscribe(struct findings *findings)
{
	model_listen(findings->model, wait, on_wait, findings);
	if (model_has(findings->model, "block:*", NULL))
		model_listen(findings->model, call, on_call, findings);
}

const struct cause cause_disk = { subscribe, kind_of };
