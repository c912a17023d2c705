// SPDX-License-Identifier: MIT
/* The victim was ready, and waited for a CPU. */
#include "consumer/analysis/findings/speech.h"

static const char *find_word(const struct stall *stall)
{
	static const char *const words[] = {
		[HINDRANCE_UNKNOWN] = "runnable",    [HINDRANCE_TASK] = "runnable",
		[HINDRANCE_INTERRUPT] = "interrupt", [HINDRANCE_IDLE] = "idle",
		[HINDRANCE_QUOTA] = "quota",	     [HINDRANCE_REAL_TIME_LIMIT] = "quota",
		[HINDRANCE_FAIR_SERVER] = "quota",   [HINDRANCE_DEADLINE] = "quota",
	};

	return words[stall->origin.hindrance];
}

static void say_stall(const struct speech *speech)
{
	say_lead(speech, "waited");
	say_runnable(speech);
}

static const struct stall_kind runnable = { .find_word = find_word, .tell = say_stall };

static const struct stall_kind *kind_of(const struct wait *wait)
{
	return wait->kind == WAIT_RUNNABLE ? &runnable : NULL;
}

static void on_wait(void *self, const struct wait *wait)
{
	struct findings *findings = self;

	if (kind_of(wait) && when_length(&wait->when) >= findings->notable_ns &&
	    wait_is_judged(findings, wait))
		stall_offer(findings, &runnable, wait);
}

static void subscribe(struct findings *findings)
{
	model_listen(findings->model, wait, on_wait, findings);
}

const struct cause cause_runnable = { subscribe, kind_of };
