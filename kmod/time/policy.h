/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef RUBATO_KMOD_POLICY_H
#define RUBATO_KMOD_POLICY_H

#include <linux/cpufreq.h>

#include "common/payload.h"

/* Where nothing measures. */
enum rubato_frequency_source rubato_policy_source(const struct cpufreq_policy *policy);
/* What policy->max is while nothing caps it. */
u32 rubato_policy_top_khz(const struct cpufreq_policy *policy);
/* policy->cur, or 0 if the driver does not keep that up. */
u32 rubato_policy_khz(const struct cpufreq_policy *policy);

#endif
