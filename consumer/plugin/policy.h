/* SPDX-License-Identifier: MIT */
/* What a machine's owner lets advice do: the rules of --allow. */
#ifndef RUBATO_PLUGIN_POLICY_H
#define RUBATO_PLUGIN_POLICY_H

#include "consumer/base/cpu_list.h"
#include "consumer/plugin/advice.h"

struct policy_rule {
	enum rubato_advice_kind kind;
	u64 least;
	u64 most;
	char *target; /* a folder, a device or a trace's name; NULL for any */
	struct cpu_list cpus; /* empty for all */
};

/* Starts zeroed, and then allows nothing. */
struct policy {
	struct policy_rule *rules;
	size_t count;
};

/* Adds KIND[=[LEAST..]MOST][@TARGET], or several with commas; a target takes the rest. */
int policy_add(struct policy *policy, const char *text, struct error *error);
void cleanup_policy(struct policy *policy);

/*
 * The first rule after `previous`, which may be NULL, that covers the advice's kind and value.
 * Whoever applies the advice checks the rule's target. If there is no first, `error` says why.
 */
const struct policy_rule *policy_next(const struct policy *policy, const struct advice *advice,
				      const struct policy_rule *previous, struct error *error);

#endif
