// SPDX-License-Identifier: MIT
#include "consumer/analysis/findings/findings.h"
#include "consumer/model/files/files.h"

struct burst *burst_of(struct findings *findings, struct actor *actor,
		       const struct stall_kind *kind, bool make)
{
	struct burst **place = &victim_of(findings, actor)->bursts;

	while (*place && (*place)->kind != kind)
		place = &(*place)->next;
	if (!*place && make) {
		*place = model_alloc(findings->model, sizeof(**place));
		if (*place)
			(*place)->kind = kind;
	}
	return *place;
}

void burst_extend(struct burst *burst, const struct wait *wait)
{
	burst->last = when_length(&wait->when);
	if (!burst->rounds++) {
		burst->wait = *wait;
		burst->spot = NULL;
		file_hold(wait->file);
		burst->total = burst->last;
		return;
	}
	burst->wait.when.end = wait->when.end;
	burst->wait.when.error = error_sum(burst->wait.when.error, wait->when.error);
	burst->total += burst->last;
}

void burst_end(struct findings *findings, struct actor *actor, struct burst *burst)
{
	if (!burst || !burst->rounds)
		return;
	/* A CPU's ticks and IPIs are too many to look at, but waits for a disk add up. */
	if ((burst->total >= findings->notable_ns || burst->kind->cause != CAUSE_INTERRUPT) &&
	    can_be_victim(findings->model, actor, &burst->wait))
		stall_offer(findings,
			    &(struct offer){ burst->kind, actor, &burst->wait, .burst = burst });
	file_drop(burst->wait.file);
	burst->rounds = 0;
}

void bursts_end(struct findings *findings, struct actor *actor)
{
	for (struct burst *burst = victim_of(findings, actor)->bursts; burst; burst = burst->next)
		burst_end(findings, actor, burst);
}

void bursts_free(struct findings *findings, struct actor *actor)
{
	struct burst *burst = TAKE(victim_of(findings, actor)->bursts);

	for (struct burst *next; burst; burst = next) {
		next = burst->next;
		free(burst);
	}
}
