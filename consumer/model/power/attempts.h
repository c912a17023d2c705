/* SPDX-License-Identifier: MIT */
/* Attempts to suspend the machine that the kernel gave up. */
#ifndef RUBATO_MODEL_POWER_ATTEMPTS_H
#define RUBATO_MODEL_POWER_ATTEMPTS_H

#include "consumer/model/model.h"

/* The texts are from model_text(). */
struct attempt {
	struct when when;
	struct who asker;
	bool is_selected; /* that task */
	u32 cpu;
	const char *step; /* the last that it began, in the kernel's words */
	const char *device; /* the first whose callback failed, or NULL */
	const char *driver;
	int error;
	const char *source; /* the last wakeup source that became active meanwhile, or NULL */
};

struct attempts {
	struct model *model;
	void (*failed)(void *self, const struct attempt *attempt);
	void *self;

	struct attempt attempt;
	enum {
		ATTEMPT_NONE,
		ATTEMPT_GOING_DOWN,
		ATTEMPT_GIVEN_UP
	} stage;
};

/* The caller has set the first three fields. Returns false if the trace lacks the events. */
bool attempts_follow(struct attempts *attempts);
/* The caller follows the wakeup sources, and tells of each that becomes active. */
void attempts_meet_source(struct attempts *attempts, const char *name);

#endif
