// SPDX-License-Identifier: MIT
/* The victim was late with a frame. */
#include "consumer/analysis/findings/speech.h"
#include "consumer/analysis/path/late.h"

static void say_stall(const struct speech *speech)
{
	const struct stall *stall = speech->stall;
	const struct account *account = &stall->account;

	say_task(speech, &stall->victim);
	if (account->count > 1)
		say(speech, " was late with %s frames in one way, within %s. The worst took",
		    value_count(account->count).text, LENGTH(when_length(&account->when)));
	else
		say(speech, " was late with a frame, which took");
	say(speech, " %s in place of %s. ", LENGTH(stall->duration), LENGTH(stall->period_ns));
	say_largest_part(speech, "It");
}

/* The program has said what is too long, so no threshold applies unless the user sets one. */
static bool judge(struct findings *findings, struct offer *offer)
{
	offer->threshold = findings->request->threshold_ns;
	return true;
}

static const struct stall_kind late_frame = { say_stall, judge, .is_stretch = true,
					      .sums_up_waits = true };

static void on_frame(void *self, const struct shown_frame *frame)
{
	struct findings *findings = self;
	struct actor *actor = frame->actor;
	struct lateness late;
	struct wait wait;

	if (frame->when.extent != EXTENT_WHOLE || !frame_counts(findings->model, frame) ||
	    frame_judge(findings->paths, frame, &late) != FRAME_LATE || !late.path)
		return;
	wait = (struct wait){ late.when, actor, .prio = actor->prio, .cpu = actor->wait.cpu };
	if (can_be_victim(findings->model, actor, &wait))
		stall_offer(findings, &(struct offer){ &late_frame, actor, &wait, .path = late.path,
						       .blamed = late.blamed,
						       .period_ns = frame->series->period_ns });
}

static void subscribe(struct findings *findings)
{
	if (!findings->request->around)
		model_listen(findings->model, frame, on_frame, findings);
}

const struct lookout lookout_frame = { subscribe };
