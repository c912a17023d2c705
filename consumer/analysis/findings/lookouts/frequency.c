// SPDX-License-Identifier: MIT
/* The victim ran on a CPU that a frequency limit held down. */
#include "consumer/analysis/findings/speech.h"

#define RUN_GAP_NS (50 * MS)

static void say_stall(const struct speech *speech)
{
	const struct stall *stall = speech->stall;

	say_lead(speech, "ran for");
	say(speech, " on CPU %u while %s held that at %s, of a possible %s.", stall->wait.cpu,
	    stall->origin.heat ? "a thermal cap" : "a frequency limit",
	    report_khz(stall->limit_khz).text, report_khz(stall->top_khz).text);
	if (stall->origin.heat)
		say_heat(speech);
}

/* The speed that was lost. A limit that never moves is more likely to be meant. */
static bool weigh(struct findings *findings, struct offer *offer)
{
	const struct burst *burst = offer->burst;
	double lost = 1 - (double)burst->limit_khz / burst->top_khz;

	offer->score = (u64)((double)offer->score * lost);
	if (burst->limit_is_standing && !burst->heat)
		offer->score /= DISCOUNT;
	return true;
}

static const struct stall_kind slowed = { say_stall, weigh, .cause = CAUSE_FREQUENCY };
static const struct stall_kind heated = { say_stall, weigh, .cause = CAUSE_THERMAL };

static void on_run(void *self, const struct run *run)
{
	struct findings *findings = self;
	const struct cpu *cpu = run->cpu;
	const struct stall_kind *kind = cpu->heat ? &heated : &slowed;
	struct burst *burst;
	struct wait wait;
	u64 length;

	if (likely(!cpu->held) || actor_is_idle(run->actor) || !cpu->selected)
		return;
	length = within_window(findings->model, run->when.start, run->when.end);
	burst = length ? burst_of(findings, run->actor, kind, true) : NULL;
	if (!burst)
		return;
	wait = (struct wait){ .when.start = MAX(run->when.start, findings->model->start),
			      .kind = WAIT_INTERRUPTED,
			      .prio = MAX(run->actor->prio, PRIO_NORMAL),
			      .cpu = cpu->number };
	wait.when.end = wait.when.start + length;
	if (burst->limit_khz != cpu->speed.max_khz || burst->heat != cpu->heat ||
	    !burst_reaches(burst, wait.when.start, MIN(burst->total + MS, RUN_GAP_NS)))
		burst_end(findings, run->actor, burst);
	burst_extend(burst, &wait);
	burst->limit_khz = cpu->speed.max_khz;
	burst->top_khz = cpu->top_khz;
	burst->heat = cpu->heat;
	burst->limit_is_standing = !cpu->limit_moved;
}

static void subscribe(struct findings *findings)
{
	model_listen(findings->model, run, on_run, findings);
}

const struct lookout lookout_frequency = { subscribe };
