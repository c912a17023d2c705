// SPDX-License-Identifier: MIT
/* An interrupt, or a storm of them, took the victim's CPU or put off its wakeup. */
#include "consumer/analysis/findings/speech.h"

#define STORM_GAP_NS (200 * US)

static void say_interrupted(const struct speech *speech)
{
	const struct wait *wait = &speech->stall->wait;

	say_lead(speech, "was held up for");
	say(speech, " on CPU %u by %s.", wait->cpu, wait->waker.interrupt->title);
	if (speech->stall->rounds > HANDLING_DEPTH)
		say_rounds(speech, "interrupts");
}

static void say_late(const struct speech *speech)
{
	const struct wait *wait = &speech->stall->wait;

	say_lead(speech, "may have been woken up to");
	say(speech, " late, because %s had CPU %u until then.", wait->waker.interrupt->title,
	    wait->cpu);
}

/* It was due at some moment within them. */
static bool weigh_late(struct findings *findings, struct offer *offer)
{
	offer->score /= 2;
	return true;
}

static const struct stall_kind interrupted = { say_interrupted, .cause = CAUSE_INTERRUPT,
					       .on_one_cpu = true };
static const struct stall_kind late = { say_late, weigh_late, .cause = CAUSE_INTERRUPT,
					.on_one_cpu = true };

static bool storm_reaches(const struct burst *burst, u64 time)
{
	return burst_reaches(burst, time, MIN(burst->last, STORM_GAP_NS));
}

/* A storm is named after the interrupt that takes most of it. */
static void vote(struct burst *burst, const struct interrupt *interrupt)
{
	if (burst->rounds == 1)
		burst->lead = 0;
	if (takes_lead(&burst->lead, interrupt == burst->wait.waker.interrupt, burst->last))
		burst->wait.waker.interrupt = interrupt;
}

static void on_handling(void *self, const struct handling *handling)
{
	struct burst *burst;
	struct wait wait;

	if (!wait_from_handling(handling, &wait))
		return;
	burst = burst_of(self, wait.actor, &interrupted, true);
	if (!burst)
		return;
	if (burst->wait.cpu != wait.cpu || !storm_reaches(burst, wait.when.start))
		burst_end(self, wait.actor, burst);
	burst_extend(burst, &wait);
	vote(burst, wait.waker.interrupt);
}

static void on_run(void *self, const struct run *run)
{
	if (run->next)
		burst_end(self, run->actor, burst_of(self, run->actor, &interrupted, false));
}

/* On an idle CPU, the interrupt that wakes a task may have been pending while others ran. */
static void on_wake(void *self, const struct wait *wait)
{
	struct findings *findings = self;
	const struct cpu *cpu = findings->model->event->cpu;
	const struct burst *storm;
	struct burst copy;

	if (!cpu->depth || cpu->current != cpu->idle)
		return;
	storm = burst_of(findings, cpu->idle, &interrupted, false);
	if (!storm || !storm->rounds || !storm_reaches(storm, cpu->open[0].handling.when.start))
		return;
	copy = *storm;
	copy.wait.prio = wait->prio;
	copy.kind = &late;
	burst_end(findings, wait->actor, &copy);
}

static void subscribe(struct findings *findings)
{
	if (!has_interrupts(findings->model))
		return;
	model_listen(findings->model, handling, on_handling, findings);
	model_listen(findings->model, run, on_run, findings);
	model_listen(findings->model, wake, on_wake, findings);
}

static const struct stall_kind *kind_of(const struct wait *wait)
{
	return wait->kind == WAIT_INTERRUPTED ? &interrupted : NULL;
}

const struct lookout lookout_interrupt = { subscribe, kind_of };
