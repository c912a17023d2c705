/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef RUBATO_KMOD_COUNTER_H
#define RUBATO_KMOD_COUNTER_H

#include <linux/timekeeping.h>
#include <linux/timex.h>

#include "common/abi.h"
#include "kmod/rubato.h"

/*
 * The architecture's own counter, which probes read inline. The ordered read waits for earlier
 * instructions, as an anchor must; an event can do without.
 */
#if defined(CONFIG_X86_TSC)
#include <asm/msr.h>
#include <asm/tsc.h>
#define rubato_native_read() rdtsc()
#define rubato_native_read_ordered() rdtsc_ordered()
#elif defined(CONFIG_ARM_ARCH_TIMER)
#include <asm/arch_timer.h>
#include <asm/cputype.h>
#define rubato_native_read() __arch_counter_get_cntvct_stable()
#define rubato_native_read_ordered() rubato_native_read()
#else
#define rubato_native_read() 0ULL
#define rubato_native_read_ordered() 0ULL
#endif

extern struct rubato_counter rubato_native_counter;
extern struct rubato_counter rubato_clock_counter;
extern struct rubato_counter rubato_cycles_counter; /* with CONFIG_ARM_PMU */

static inline u64 rubato_counter_read(const struct rubato_counter *counter)
{
	if (counter == &rubato_native_counter)
		return rubato_native_read_ordered();
	if (counter == &rubato_clock_counter)
		return ktime_get_boot_fast_ns();
	return counter->read();
}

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
