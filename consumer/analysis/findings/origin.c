// SPDX-License-Identifier: MIT
#include "consumer/analysis/findings/origin.h"

const struct example *share_example(const struct share *share, const struct when *when)
{
	return share->part ? examples_find(&share->part->examples, when->start, when->end) : NULL;
}

void origin_start(struct origin *origin, const struct share *share, const struct example *example)
{
	origin->share = *share;
	origin->share.part = NULL;
	if (share->cause == CAUSE_THERMAL && share->part)
		origin->heat = share->part->subject;
	origin->has_example = example;
	if (example)
		origin->example = *example;
}

struct who origin_culprit(const struct origin *origin, const struct who *victim)
{
	const struct hindrance *blocker = example_blocker(&origin->example);
	const struct who *author = origin->heat ? &origin->heat->heater :
						  &origin->example.wait.author;

	if (blocker)
		return blocker->blocker;
	if (origin->share.task.serial != victim->serial)
		return origin->share.task;
	return author->serial != victim->serial ? *author : (struct who){ 0 };
}

static bool is_in_chain(const struct origin *origin, const struct who *task)
{
	for (u32 i = 0; i < origin->depth; i++)
		if (origin->chain[i].serial == task->serial)
			return true;
	return false;
}

/* Each task's longest sleep meanwhile leads to the next. Returns whether they lead to the share. */
static bool follow_sleeps(struct paths *paths, struct origin *origin, const struct who *victim,
			  const struct when *when)
{
	while (!is_in_chain(origin, &origin->share.task)) {
		const struct actor *last = actor_find(paths->model,
						      &origin->chain[origin->depth - 1]);
		const struct example *sleep;
		const struct who *next;

		sleep = last ? paths_sleep(paths, last, when->start, when->end) : NULL;
		if (!sleep || origin->depth == CHAIN_MAX)
			return false;
		next = &sleep->wait.waker.task;
		if (next->serial == victim->serial || is_in_chain(origin, next))
			return false;
		origin->chain[origin->depth++] = *next;
	}
	return true;
}

void origin_find_chain(struct paths *paths, struct origin *origin, const struct who *victim,
		       const struct wait *wait)
{
	const struct who *far = &origin->share.task;

	origin->depth = 0;
	if (wait && wait_leads_on(wait)) {
		origin->chain[origin->depth++] = wait->waker.task;
		if (follow_sleeps(paths, origin, victim, &wait->when))
			return;
		origin->depth = 1;
	}
	if (far->serial && far->serial != victim->serial)
		origin->chain[origin->depth++] = *far;
}

void origin_examine(struct paths *paths, struct origin *origin)
{
	struct example *example = &origin->example;

	if (!origin_is_unexamined(origin))
		return;
	hindrance_find(&paths->rota, &example->wait, example->cgroup_id, &example->hindrance);
	origin->share.cause = hindrance_cause(&example->hindrance);
}
