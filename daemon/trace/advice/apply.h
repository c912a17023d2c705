/* SPDX-License-Identifier: MIT */
/*
 * Carries out advice whose kind and value a rule covers. Each of these fails with EPERM if the
 * rule's target does not cover it too, and has then done nothing.
 */
#ifndef RUBATO_ADVICE_APPLY_H
#define RUBATO_ADVICE_APPLY_H

#include <limits.h>

#include "consumer/plugin/policy.h"

/* That failure. */
int apply_outside(const struct advice *advice, struct error *error);

/* These two may wait for a disk. The first only finds the setting. */
int apply_find_readahead(const struct advice *advice, const struct policy_rule *rule,
			 char setting[PATH_MAX], struct error *error);
int apply_to_cache(const struct advice *advice, const struct policy_rule *rule,
		   struct error *error);

#endif
