// SPDX-License-Identifier: MIT
/* Nothing held a selected task up: it computed, or chose to sleep. */
#include "consumer/analysis/findings/speech.h"

#define LONG_NS (200 * MS)
#define BUSY_MIN_NS (20 * MS) /* of a task that is not selected */

static void say_own(const struct speech *speech)
{
	const struct stall *stall = speech->stall;

	say_lead(speech, stall->kind->is_stretch ? "was busy for" : "chose to sleep for");
	if (!stall->kind->is_stretch) {
		say_purpose(speech, &stall->wait);
		say(speech, ".");
		return;
	}
	say(speech, ". It");
	say_origin(speech);
}

static bool judge_own(struct findings *findings, struct offer *offer)
{
	offer->is_mere = true;
	offer->score = offer->lost_ns / DISCOUNT;
	offer->threshold = MAX(findings->request->threshold_ns, LONG_NS) / DISCOUNT;
	return true;
}

static bool judge_busy(struct findings *findings, struct offer *offer)
{
	offer->score = offer->lost_ns = offer->share.ns;
	/* Swap that is in memory, such as zram, takes CPU time and no waits. So does spinning. */
	if (offer->share.cause == CAUSE_SWAP || offer->share.cause == CAUSE_LOCK) {
		offer->threshold = MAX(offer->threshold, LONG_NS / DISCOUNT);
		return true;
	}
	if (offer->share.cause != CAUSE_RUNNING && offer->share.cause != CAUSE_FAULT)
		return false;
	return findings->model->selector.by_task && judge_own(findings, offer);
}

static const struct stall_kind busy = { say_own, judge_busy, .is_stretch = true };
static const struct stall_kind napping = { say_own, judge_own };

static void end_stretch(struct findings *findings, struct actor *actor, u32 cpu, u64 end)
{
	const struct model *model = findings->model;
	u64 start = MAX(victim_of(findings, actor)->awake_since,
			MAX(actor->known_since, model->start));
	struct wait wait;

	if (!model->selector.by_task &&
	    (!findings->paths->rota.has_samples || start + BUSY_MIN_NS > end))
		return;
	wait = (struct wait){ { start, end }, actor, .prio = actor->prio, .cpu = cpu };
	if (start < end && !findings->around && can_be_victim(model, actor, &wait))
		stall_offer(findings, &(struct offer){ &busy, actor, &wait });
}

void own_take_sleep(struct findings *findings, const struct settled *settled)
{
	const struct wait *wait = settled->wait;
	struct victim *victim = victim_of(findings, wait->actor);

	if (wait->when.extent <= EXTENT_UNFINISHED)
		end_stretch(findings, wait->actor, wait->cpu, wait->when.start);
	victim->awake_since = wait->when.end;
	if (findings->model->selector.by_task && !findings->around && wait->is_nap &&
	    !wait->reason && wait->when.extent == EXTENT_WHOLE && !wait_leads_on(wait) &&
	    can_be_victim(findings->model, wait->actor, wait))
		stall_offer(findings, &(struct offer){ &napping, wait->actor, wait, settled });
}

static void close_life(struct findings *findings, struct actor *actor)
{
	const struct model *model = findings->model;

	if (model->has.switches)
		end_stretch(findings, actor, actor->wait.cpu,
			    actor->ended ? MIN(actor->end_time, model->end) : model->end);
}

const struct lookout lookout_own = { .close = close_life };
