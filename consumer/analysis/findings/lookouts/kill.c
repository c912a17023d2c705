// SPDX-License-Identifier: MIT
/* The kernel killed the victim for want of memory. */
#include "consumer/analysis/findings/speech.h"

/* It ranks as a stall of a month would. */
#define KILL_SCORE (NS_PER_SECOND * 3600ULL * 24 * 30)

static void say_stall(const struct speech *speech)
{
	const struct stall *stall = speech->stall;

	say_task(speech, &stall->victim);
	say(speech, " was killed %s.", stall->wait.note.phrase ?: "for want of memory");
	if (stall_culprit(stall).serial) {
		say(speech, " The allocation that failed was by ");
		say_task(speech, &stall->wait.author);
		say(speech, ".");
	}
}

static const struct stall_kind killed = { say_stall };

static void on_kill(void *self, const struct kill *kill)
{
	struct findings *findings = self;
	struct model *model = findings->model;
	const struct cpu *cpu = model_cpu(model, kill->cpu);
	struct wait wait = {
		{ kill->time, kill->time }, .reason = REASON_OOM,   .cpu = kill->cpu,
		.prio = PRIO_NORMAL,	    .author = kill->author, .note = kill->note
	};
	struct stall stall = { &killed,
			       kill->victim,
			       wait,
			       .rounds = 1,
			       .origin = { { kill->victim, 0, CAUSE_OOM },
					   .has_example = true,
					   .example.wait = wait },
			       .account = { 1, 0, 0, KILL_SCORE, wait.when, true, true } };

	if (!kill->selected || kill->time < model->start || !cpu || !cpu->selected)
		return;
	if (kill->author.serial == kill->victim.serial)
		stall.spot = spot_of_stack(&findings->paths->spots, model, kill->stack);
	if (findings->around)
		around_remember(findings, &stall);
	else
		candidate_add(findings, &stall);
}

static void subscribe(struct findings *findings)
{
	model_listen(findings->model, kill, on_kill, findings);
}

const struct lookout lookout_kill = { subscribe };
