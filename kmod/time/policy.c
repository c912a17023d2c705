// SPDX-License-Identifier: GPL-2.0-only
/* How far the figures of a cpufreq policy can be believed. */
#include "kmod/time/policy.h"

/*
 * Some drivers take only limits, and no governor. On x86, one without a table passes a governor's
 * wishes on as hints, and under schedutil it does not even report those.
 */
static bool hardware_chooses(const struct cpufreq_policy *policy)
{
	return policy->policy || (IS_ENABLED(CONFIG_X86) && !policy->freq_table);
}

static u32 highest_in_table(const struct cpufreq_policy *policy, bool with_boost)
{
	struct cpufreq_frequency_table *entry;
	u32 highest = 0;

	cpufreq_for_each_valid_entry(
		entry, policy->freq_table) if (with_boost || !(entry->flags & CPUFREQ_BOOST_FREQ))
		highest = max(highest, entry->frequency);
	return highest;
}

enum rubato_frequency_source rubato_policy_source(const struct cpufreq_policy *policy)
{
	if (hardware_chooses(policy))
		return RUBATO_KHZ_NONE;
	/* So it is with acpi-cpufreq, whose highest state is the one that boosts. */
	if (policy->freq_table && policy->cpuinfo.max_freq > highest_in_table(policy, true))
		return RUBATO_KHZ_KERNEL_BELOW_TOP;
	return RUBATO_KHZ_KERNEL;
}

u32 rubato_policy_top_khz(const struct cpufreq_policy *policy)
{
	if (!policy->freq_table)
		return policy->cpuinfo.max_freq;
	return min(policy->cpuinfo.max_freq, highest_in_table(policy, cpufreq_boost_enabled()));
}

u32 rubato_policy_khz(const struct cpufreq_policy *policy)
{
	return hardware_chooses(policy) ? 0 : READ_ONCE(policy->cur);
}
