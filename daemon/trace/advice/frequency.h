/* SPDX-License-Identifier: MIT */
/*
 * The floors and caps that advice has put on cpufreq policies. Each is a request that lasts as
 * long as a recorder of its own. So it ends with this process, however that ends,
 * and no limit of anybody else's is ever read or written.
 */
#ifndef RUBATO_ADVICE_FREQUENCY_H
#define RUBATO_ADVICE_FREQUENCY_H

#include "consumer/plugin/policy.h"

/* Starts zeroed but for the last two. */
struct held_limits {
	struct limit *list;
	/* Told of each one that is lifted. */
	void (*report)(void *context, const char *text, bool failed);
	void *context;
};

/* Sets or lifts them. EPERM: the rule's CPUs do not cover the advice, and nothing was done. */
int limits_apply(struct held_limits *limits, const struct advice *advice,
		 const struct policy_rule *rule, struct error *error);
/* Lifts those that this plug-in set last. NULL matches any. */
void limits_undo(struct held_limits *limits, const char *plugin);

#endif
