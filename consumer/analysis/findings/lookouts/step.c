// SPDX-License-Identifier: MIT
/* Waiting for children is normal. But one of a command's steps may take much of its whole time. */
#include "consumer/analysis/findings/speech.h"

#define STEP_MIN_NS (200 * MS)
#define STEP_PARTS 3 /* it takes at least one of so many parts of the whole */
#define BROOD_MIN 4
#define OUTLIER 4 /* times the mean of the other children */

static void say_stall(const struct speech *speech)
{
	say_lead(speech, "took");
	say(speech, ", and the slowest step on its critical path was ");
	say_task(speech, &speech->origin->share.task);
	say(speech, ". That task");
	say_origin(speech);
}

/* A script's steps have nothing in common, so it is no news that one of them is the longest. */
static bool has_outlier(const struct findings *findings, const struct actor *actor)
{
	const struct brood *brood = paths_brood(findings->paths, actor);

	if (!actor->ended || brood->count < BROOD_MIN ||
	    name_is_among(actor->who.comm, " sh ash bash dash fish ksh zsh "))
		return false;
	return brood->longest_ns / OUTLIER >=
	       (brood->total_ns - brood->longest_ns) / (brood->count - 1);
}

static bool judge(struct findings *findings, struct offer *offer)
{
	const struct share *share = &offer->share;

	if (!share->task.serial || share->task.pid == offer->actor->who.pid ||
	    share->cause == CAUSE_UNSEEN || share->ns < offer->lost_ns / STEP_PARTS)
		return false;
	/* A server's workers are idle until they are told to end. */
	if (share->cause == CAUSE_SLEEPING && !findings->model->selector.by_task &&
	    !(offer->example && offer->example->wait.is_nap))
		return false;
	offer->score = offer->lost_ns = share->ns;
	offer->threshold = findings->request->threshold_ns ?: STEP_MIN_NS;
	return true;
}

static const struct stall_kind step = { say_stall, judge, .is_stretch = true };

static void close_life(struct findings *findings, struct actor *actor)
{
	struct wait wait = { .actor = actor, .prio = actor->prio, .cpu = actor->wait.cpu };
	const struct split *path;

	if (findings->around || !actor->selected || !paths_brood(findings->paths, actor)->count ||
	    (!findings->model->selector.by_task && !has_outlier(findings, actor)))
		return;
	path = paths_split_life(findings->paths, actor, &wait.when);
	if (can_be_victim(findings->model, actor, &wait))
		stall_offer(findings, &(struct offer){ &step, actor, &wait, .path = path });
}

const struct lookout lookout_step = { .close = close_life };
