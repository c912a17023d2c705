// SPDX-License-Identifier: MIT
/* The victim had to reclaim or compact memory. */
#include "consumer/analysis/findings/speech.h"
#include "consumer/analysis/profile/profile.h"

#define ROUND_GAP_NS (10 * MS)

static void say_stall(const struct speech *speech)
{
	static const char *const words[] = {
		[RECLAIM_DIRECT] = "reclaiming memory, because too little was free",
		[RECLAIM_CGROUP] = "reclaiming memory, because its cgroup was at its memory limit",
		[RECLAIM_COMPACTION] =
			"compacting memory, because too little of it was in one piece",
	};
	const struct wait *wait = &speech->stall->wait;

	say_lead(speech, "spent");
	say(speech, " %s.", words[wait->reclaim]);
	if (wait->note.subject)
		say(speech, " That cgroup is %s.", wait->note.subject);
	say_rounds(speech, "rounds");
}

static const struct stall_kind reclaim = { say_stall, .cause = CAUSE_RECLAIM };

static void on_reclaim(void *self, const struct wait *wait)
{
	struct burst *burst;

	/* It is what kswapd and kcompactd are for. */
	if (wait->when.extent != EXTENT_WHOLE || wait->actor->of_kernel)
		return;
	burst = burst_of(self, wait->actor, &reclaim, true);
	if (!burst)
		return;
	if (!burst_reaches(burst, wait->when.start, ROUND_GAP_NS))
		burst_end(self, wait->actor, burst);
	burst_extend(burst, wait);
	burst->spot = TAKE(victim_of(self, wait->actor)->reclaiming_for) ?: burst->spot;
}

static void on_sample(void *self, const struct event *event, const void *fields)
{
	struct findings *findings = self;

	if (event->actor && event->actor->reclaim_depth)
		victim_of(findings, event->actor)->reclaiming_for =
			spot_of_sample(&findings->paths->spots, findings->model, event->item);
}

static void subscribe(struct findings *findings)
{
	model_listen(findings->model, reclaim, on_reclaim, findings);
	model_on(findings->model, PROFILE_SAMPLE, NULL, on_sample, findings);
}

static const struct stall_kind *kind_of(const struct wait *wait)
{
	return wait->kind == WAIT_RECLAIM ? &reclaim : NULL;
}

const struct lookout lookout_reclaim = { subscribe, kind_of };
