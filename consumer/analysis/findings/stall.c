// SPDX-License-Identifier: MIT
/* One stall: from an offer to all that a finding tells of it. */
#include "consumer/analysis/findings/findings.h"
#include "consumer/model/files/files.h"

u64 stall_threshold(const struct findings *findings, const struct actor *actor, int prio)
{
	bool keen = findings->model->selector.by_task || (prio < PRIO_FAIR && !actor->of_kernel);

	if (findings->request->threshold_ns)
		return findings->request->threshold_ns;
	return keen ? THRESHOLD_KEEN_NS : THRESHOLD_NS;
}

bool can_be_victim(const struct model *model, const struct actor *actor, const struct wait *wait)
{
	const struct cpu *cpu = model_cpu(model, wait->cpu);

	return actor->selected && !actor_is_idle(actor) &&
	       (model->selector.by_task || !actor->of_rubato) && wait->when.end > model->start &&
	       cpu && cpu->selected;
}

/* Offers */

void offer_trace(struct findings *findings, struct offer *offer)
{
	const struct actor *actor = offer->actor;
	const struct wait *wait = offer->wait;

	offer->lost_ns = offer->burst ? offer->burst->total : when_length(&wait->when);
	offer->score = offer->lost_ns;
	offer->threshold = stall_threshold(findings, actor, wait->prio);
	if (!offer->path && !offer->burst && (offer->kind->is_stretch || wait_leads_on(wait)))
		offer->path = paths_split(findings->paths, actor, wait->when.start, wait->when.end);
	if (offer->path && offer->path->count) {
		offer->share = offer->path->shares[offer->blamed];
		offer->example = share_example(&offer->share, &wait->when);
		return;
	}
	offer->share = (struct share){ actor->who, offer->lost_ns,
				       offer->burst ? offer->kind->cause : cause_of_wait(wait),
				       actor->of_kernel };
	if (wait->kind != WAIT_RUNNABLE)
		return;
	offer->share.part = paths_last_part(findings->paths, actor);
	offer->example = share_example(&offer->share, &wait->when);
	if (offer->example)
		offer->share.cause = offer->share.part->cause;
}

static const struct spot *name_stack(struct findings *findings, const struct kept_stack *stack)
{
	return spot_of_stack(&findings->paths->spots, findings->model, stack);
}

static void take_origin(struct findings *findings, struct stall *stall, const struct offer *offer)
{
	struct origin *origin = &stall->origin;
	bool is_own = offer->share.task.serial == stall->victim.serial;

	origin_start(origin, &offer->share, offer->example);
	if (offer->burst)
		origin->heat = offer->burst->heat;
	if (!offer->example && is_own && !offer->kind->is_stretch) {
		origin->has_example = true;
		origin->example = (struct example){ stall->wait, offer->actor->task.cgroup };
	}
	if (is_own && !origin->share.winner.spot)
		origin->share.winner.spot = stall->spot;
	if (is_own && !stall->spot)
		stall->spot = origin->share.winner.spot;
	origin_find_chain(findings->paths, origin, &stall->victim,
			  offer->kind->is_stretch ? NULL : offer->wait);
}

void stall_make(struct findings *findings, struct stall *stall, const struct offer *offer)
{
	const struct burst *burst = offer->burst;
	const struct wait *wait = offer->wait;

	*stall = (struct stall){
		.kind = offer->kind,
		.victim = offer->actor->who,
		.wait = *wait,
		.duration = burst ? burst->total : when_length(&wait->when),
		.rounds = burst ? burst->rounds : 1,
		.period_ns = offer->period_ns,
		.blamed = offer->blamed,
		.is_mere = offer->is_mere,
		.lacks_calls = !wait->call && !findings->model->has.all_calls,
		.account = { 1, offer->lost_ns, offer->lost_ns, offer->score, wait->when },
	};
	if (burst) {
		stall->spot = burst->spot;
		stall->limit_khz = burst->limit_khz;
		stall->top_khz = burst->top_khz;
	} else if (offer->settled) {
		stall->spot = name_stack(findings, offer->settled->stack);
		if (wait_leads_on(wait))
			stall->waker_spot = name_stack(findings, offer->settled->waker_stack);
	}
	take_origin(findings, stall, offer);
	stall->path = offer->path ? *offer->path : (struct split){ &stall->origin.share, 1 };
}

void stall_offer(struct findings *findings, struct offer *offer)
{
	const struct actor *actor = offer->actor;

	offer_trace(findings, offer);
	if (offer->kind->judge && !offer->kind->judge(findings, offer))
		return;
	/* Kernel threads and tasks that are nice mostly do what nobody waits for. */
	if (!findings->model->selector.by_task &&
	    (actor->of_kernel || offer->wait->prio > PRIO_NORMAL))
		offer->score /= DISCOUNT;
	if (findings->around)
		around_offer(findings, offer);
	else
		habit_add(findings, offer);
}

/* Copies */

void stall_copy(struct findings *findings, struct stall *to, const struct stall *from)
{
	struct split path = to->path;

	file_hold(from->wait.file);
	file_hold(from->origin.example.wait.file);
	file_drop(to->wait.file);
	file_drop(to->origin.example.wait.file);
	split_copy(&path, &from->path, findings->model);
	*to = *from;
	to->path = path;
}

void stall_release(struct stall *stall)
{
	file_drop(stall->wait.file);
	file_drop(stall->origin.example.wait.file);
	split_release(&stall->path);
}

struct stall *stall_keep(struct findings *findings, const struct stall *stall)
{
	struct actor *waker = actor_find(findings->model, &stall->wait.waker.task);
	struct stall *copy = model_alloc(findings->model, sizeof(*copy));

	if (!copy)
		return NULL;
	stall_copy(findings, copy, stall);
	if (stall->kind->may_be_choice && waker &&
	    (waker->creator == stall->victim.serial || waker->who.pid == stall->victim.tid))
		copy->child = actor_hold(waker);
	return copy;
}

void stall_free(struct findings *findings, struct stall *stall)
{
	if (!stall)
		return;
	if (stall->habit)
		habit_lose_stall(stall->habit);
	actor_drop(findings->model, stall->child);
	stall_release(stall);
	free(stall);
}

/* What a finding says */

const char *stall_word(const struct stall *stall)
{
	enum cause cause = stall->origin.share.cause;

	if (stall->kind->word)
		return stall->kind->word;
	if (stall->origin.depth && !stall->kind->is_stretch &&
	    (cause <= CAUSE_BLOCKED || (cause_is_own(cause) && stall->lacks_calls)))
		return "wakers";
	return cause_words[cause].word;
}

const char *stall_advice(const struct stall *stall)
{
	const struct origin *origin = &stall->origin;
	enum cause cause = origin->share.cause;

	if (origin->has_example && origin->example.wait.note.advice)
		return origin->example.wait.note.advice;
	/* Unless the culprit was itself held up, it is the wait that has to change. */
	if (cause_is_own(cause) || !origin->depth) {
		if (stall->wait.note.advice || stall->kind->advice)
			return stall->wait.note.advice ?: stall->kind->advice;
		if (stall->wait.intent == INTENT_LOCK && !stall->kind->is_stretch &&
		    !stall->wait.reason && stall->wait.kind <= WAIT_BLOCKED)
			return cause_words[CAUSE_LOCK].advice;
	}
	return cause_words[cause].advice;
}

struct who stall_culprit(const struct stall *stall)
{
	return origin_culprit(&stall->origin, &stall->victim);
}

struct winner stall_blame(const struct stall *stall)
{
	const struct origin *origin = &stall->origin;
	const struct hindrance *blocker = example_blocker(&origin->example);
	const struct winner *once = blocker ? &blocker->winner : &origin->share.winner;
	u64 culprit = stall_culprit(stall).serial;

	if (!blocker && culprit && culprit != origin->share.task.serial)
		return (struct winner){ 0 };
	if (stall->account.winner.total && stall->account.polled == culprit)
		return stall->account.winner;
	if (once->total || once->spot)
		return *once;
	/* With no sample, all that is known is where it was at the end. */
	return (struct winner){ culprit == stall->wait.waker.task.serial ? stall->waker_spot :
									   NULL };
}
