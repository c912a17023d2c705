/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef RUBATO_KMOD_COUNTER_H
#define RUBATO_KMOD_COUNTER_H

#include <linux/ktime.h>

#include "common/abi.h"
#include "kmod/core/ring.h"
#include "kmod/rubato.h"

extern struct rubato_counter rubato_native_counter;
extern struct rubato_counter rubato_clock_counter;
extern struct rubato_counter rubato_cycles_counter; /* with CONFIG_ARM_PMU */

static inline bool rubato_counter_is_narrow(const struct rubato_counter_description *counter)
{
	return counter->width < 64;
}

void rubato_counter_init(void);

/* Describes the counters in order of preference, until -ENOENT. */
int rubato_counter_describe(unsigned int index, struct rubato_counter_description *description);

/* Takes the counter that `description` names, or the default, and fills in the rest of it. */
struct rubato_counter *rubato_counter_get(struct rubato_counter_description *description);
void rubato_counter_put(struct rubato_counter *counter);

#endif
