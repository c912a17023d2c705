// SPDX-License-Identifier: GPL-2.0-only
/*
 * A cpufreq driver for CPUs that run at 300, 600, 1000, 1400 or 1800 MHz, starting at 1000.
 * It slows nothing down. test_counter.ko supplies a counter that follows it.
 */
#include <linux/cpufreq.h>
#include <linux/delay.h>
#include <linux/module.h>
#include <linux/prandom.h>
#include <linux/spinlock.h>

#include "test_cpufreq.h"

#define START_KHZ 1000000

static bool fast_switch;
module_param(fast_switch, bool, 0444);
MODULE_PARM_DESC(fast_switch, "let schedutil switch from scheduler context");

static bool shared;
module_param(shared, bool, 0444);
MODULE_PARM_DESC(shared, "one policy for all CPUs");

static uint late_us;
module_param(late_us, uint, 0644);
MODULE_PARM_DESC(late_us, "report a change up to so long after it happened");

static uint stall_us;
module_param(stall_us, uint, 0644);
MODULE_PARM_DESC(stall_us, "stop the clock for so long at each change");

static uint wrong;
module_param(wrong, uint, 0644);
MODULE_PARM_DESC(wrong, "percentage of changes that go to a random frequency instead");

static ulong changes, slow_changes;
module_param(changes, ulong, 0444);
module_param(slow_changes, ulong, 0444);

static struct cpufreq_frequency_table table[] = {
	{ .frequency = 300000 },
	{ .frequency = 600000 },
	{ .frequency = START_KHZ },
	{ .frequency = 1400000 },
	{ .frequency = TEST_CPUFREQ_MAX_KHZ },
	{ .frequency = CPUFREQ_TABLE_END },
};

static DEFINE_RAW_SPINLOCK(lock);
static DEFINE_PER_CPU(unsigned int, real_khz) = START_KHZ;
static void (*current_watcher)(unsigned int cpu, unsigned int khz);
static struct rnd_state dice;

void test_cpufreq_watch(void (*watcher)(unsigned int cpu, unsigned int khz))
{
	unsigned long flags;
	unsigned int cpu;

	raw_spin_lock_irqsave(&lock, flags);
	current_watcher = watcher;
	for_each_possible_cpu(cpu) {
		if (watcher)
			watcher(cpu, per_cpu(real_khz, cpu));
	}
	raw_spin_unlock_irqrestore(&lock, flags);
}
EXPORT_SYMBOL_GPL(test_cpufreq_watch);

static void run_at(const struct cpumask *cpus, unsigned int khz)
{
	unsigned int cpu;

	for_each_cpu(cpu, cpus) {
		per_cpu(real_khz, cpu) = khz;
		if (current_watcher)
			current_watcher(cpu, khz);
	}
}

/* Returns how many microseconds late the report is to be. */
static unsigned int change(const struct cpumask *cpus, unsigned int khz, bool fast)
{
	unsigned long flags;
	unsigned int late;

	raw_spin_lock_irqsave(&lock, flags);
	if (prandom_u32_state(&dice) % 100 < wrong)
		khz = table[prandom_u32_state(&dice) % (ARRAY_SIZE(table) - 1)].frequency;
	if (stall_us) {
		run_at(cpus, 0);
		udelay(stall_us);
	}
	run_at(cpus, khz);
	changes++;
	slow_changes += !fast;
	late = prandom_u32_state(&dice) % (late_us + 1);
	raw_spin_unlock_irqrestore(&lock, flags);
	return late;
}

static int change_unreported(const char *text, const struct kernel_param *parameter)
{
	unsigned int cpu, khz;

	if (sscanf(text, "%u %u", &cpu, &khz) != 2 || cpu >= nr_cpu_ids || !cpu_possible(cpu) ||
	    khz > TEST_CPUFREQ_MAX_KHZ)
		return -EINVAL;
	change(cpumask_of(cpu), khz, false);
	return 0;
}
module_param_call(unreported, change_unreported, NULL, NULL, 0200);
MODULE_PARM_DESC(unreported, "write \"CPU KHZ\" to change behind the kernel's back");

static int target_index(struct cpufreq_policy *policy, unsigned int index)
{
	unsigned int late = change(policy->related_cpus, table[index].frequency, false);

	/* Sleeping lets events fall between the change and its report. */
	if (late)
		usleep_range(late, late);
	return 0;
}

static unsigned int switch_fast(struct cpufreq_policy *policy, unsigned int khz)
{
	udelay(change(policy->related_cpus, khz, true));
	return khz;
}

static int init_policy(struct cpufreq_policy *policy)
{
	if (shared)
		cpumask_copy(policy->cpus, cpu_possible_mask);
	policy->freq_table = table;
	policy->cur = per_cpu(real_khz, policy->cpu);
	policy->cpuinfo.transition_latency = NSEC_PER_MSEC;
	policy->transition_delay_us = USEC_PER_MSEC;
	policy->fast_switch_possible = fast_switch;
	policy->dvfs_possible_from_any_cpu = true;
	return 0;
}

static struct cpufreq_driver driver = {
	.name = "test_cpufreq",
	.init = init_policy,
	.verify = cpufreq_generic_frequency_table_verify,
	.target_index = target_index,
	.fast_switch = switch_fast,
};

static int __init test_cpufreq_init(void)
{
	prandom_seed_state(&dice, 1);
	return cpufreq_register_driver(&driver);
}

static void __exit test_cpufreq_exit(void)
{
	cpufreq_unregister_driver(&driver);
}

module_init(test_cpufreq_init);
module_exit(test_cpufreq_exit);
MODULE_DESCRIPTION("A cpufreq driver for Rubato's tests");
MODULE_LICENSE("GPL");
