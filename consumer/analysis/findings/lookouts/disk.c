// SPDX-License-Identifier: MIT
/* The victim waited for block requests. */
#include "consumer/analysis/findings/speech.h"

static void say_stall(const struct speech *speech)
{
	say_lead(speech, "waited");
	say_call(speech, &speech->stall->wait);
	say_request(speech);
}

static const struct stall_kind disk = { say_stall, .cause = CAUSE_BLOCK };

static const struct stall_kind *kind_of(const struct wait *wait)
{
	return wait->kind == WAIT_DISK ? &disk : NULL;
}

/* A long fsync or read is one stall, although each of its requests may be quick. */
static void add_to_call(struct findings *findings, const struct settled *settled)
{
	const struct wait *wait = settled->wait;
	struct burst *burst = burst_of(findings, wait->actor, &disk, true);

	if (!burst)
		return;
	burst_extend(burst, wait);
	if (burst->rounds == 1 || burst->last > burst->lead) {
		burst->lead = burst->last;
		burst->wait.transfer = wait->transfer;
		burst->spot = spot_of_stack(&findings->paths->spots, findings->model,
					    settled->stack);
	}
}

static void take(struct findings *findings, struct offer *offer)
{
	const struct wait *wait = offer->wait;

	if (wait->call)
		add_to_call(findings, offer->settled);
	else if (wait->uninterruptible || !wait->actor->of_kernel)
		stall_offer(findings, offer);
}

static void on_call(void *self, const struct call *call)
{
	struct findings *findings = self;

	model_settle(findings->model, call->actor, true);
	burst_end(findings, call->actor, burst_of(findings, call->actor, &disk, false));
}

static void subscribe(struct findings *findings)
{
	if (model_has(findings->model, "block:*", NULL))
		model_listen(findings->model, call, on_call, findings);
}

const struct lookout lookout_disk = { subscribe, kind_of, take };
