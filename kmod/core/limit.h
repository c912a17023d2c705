/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef RUBATO_KMOD_LIMIT_H
#define RUBATO_KMOD_LIMIT_H

#include <linux/pm_qos.h>

#include "common/abi.h"

/* Starts zeroed. */
struct rubato_limit {
	struct freq_qos_request request;
	struct cpufreq_policy *policy; /* NULL while there is no request */
	struct list_head node;
};

void rubato_limits_init(void);
void rubato_limits_exit(void);

/* Both return when the policy's limits have followed. */
int rubato_limit_set(struct rubato_limit *limit, const struct rubato_limit_frequency *request);
void rubato_limit_lift(struct rubato_limit *limit);

#endif
