// SPDX-License-Identifier: GPL-2.0-only
/*
 * CPUs that choose their own frequency, from 400 MHz to 4 GHz, and the three kinds of cpufreq
 * driver that such CPUs have. It slows nothing down.
 *
 * QEMU has no APERF and MPERF. A meter stands in for those two registers: like them, it counts
 * only while its CPU is not idle.
 */
#include <linux/cpufreq.h>
#include <linux/module.h>
#include <linux/pm_qos.h>
#include <linux/tracepoint.h>
#include <trace/events/power.h>

#include "kmod/rubato.h"

#define LOWEST_KHZ 400000
#define NOMINAL_KHZ 2600000
#define BOOST_KHZ 4000000

static char *kind = "active";
module_param(kind, charp, 0444);
MODULE_PARM_DESC(kind, "active or passive, as intel_pstate and amd-pstate are; or acpi");

static bool with_meter = true;
module_param_named(meter, with_meter, bool, 0444);

static uint usual_khz = BOOST_KHZ;
module_param_named(khz, usual_khz, uint, 0644);
MODULE_PARM_DESC(khz, "what the hardware chooses, limits permitting");

static bool restless;
module_param(restless, bool, 0644);
MODULE_PARM_DESC(restless, "choose half of that in every other 4 ms");

static u64 burst_start, burst_end;
module_param(burst_start, ullong, 0444);
module_param(burst_end, ullong, 0444);

static ulong readings;
module_param(readings, ulong, 0444);

/* The hardware */

struct core {
	u64 since;
	u64 actual;
	u64 reference;
	unsigned int khz;
	unsigned int burst_khz;
	unsigned int limit_khz;
	bool idle;
};

static DEFINE_PER_CPU(struct core, cores) = { .limit_khz = BOOST_KHZ };

/* With IRQs off. */
static struct core *catch_up(void)
{
	struct core *core = this_cpu_ptr(&cores);
	u64 now = ktime_get_boot_fast_ns();
	unsigned int khz = READ_ONCE(usual_khz) >> (READ_ONCE(restless) && now & BIT(22));

	if (!core->idle) {
		core->actual += mul_u64_u32_div(now - core->since, core->khz, NSEC_PER_MSEC);
		core->reference += mul_u64_u32_div(now - core->since, NOMINAL_KHZ, NSEC_PER_MSEC);
	}
	core->since = now;
	core->khz = min(core->burst_khz ?: khz, READ_ONCE(core->limit_khz));
	return core;
}

static void read_meter(u64 *actual, u64 *reference)
{
	unsigned long flags;
	struct core *core;

	raw_local_irq_save(flags);
	core = catch_up();
	*actual = core->actual;
	*reference = core->reference;
	readings++;
	raw_local_irq_restore(flags);
}

static const struct rubato_meter meter = { read_meter, NOMINAL_KHZ };

static void on_idle(void *unused, unsigned int state, unsigned int cpu)
{
	unsigned long flags;

	raw_local_irq_save(flags);
	catch_up()->idle = state != PWR_EVENT_EXIT;
	raw_local_irq_restore(flags);
}

static u64 set_burst(unsigned int khz)
{
	u64 now;

	local_irq_disable();
	this_cpu_write(cores.burst_khz, khz);
	now = catch_up()->since;
	local_irq_enable();
	return now;
}

static int burst(const char *text, const struct kernel_param *parameter)
{
	unsigned int ms, khz;

	if (sscanf(text, "%u %u", &ms, &khz) != 2 || ms > MSEC_PER_SEC)
		return -EINVAL;
	preempt_disable();
	burst_start = set_burst(khz);
	while (ktime_get_boot_fast_ns() < burst_start + (u64)ms * NSEC_PER_MSEC)
		barrier();
	burst_end = set_burst(0);
	preempt_enable();
	return 0;
}
module_param_call(burst, burst, NULL, NULL, 0200);
MODULE_PARM_DESC(burst, "write \"MS KHZ\" to keep this CPU busy for so long at that frequency");

/* The drivers */

static void set_limit(unsigned int cpu, unsigned int khz)
{
	WRITE_ONCE(per_cpu(cores, cpu).limit_khz, khz);
}

static int init_range(struct cpufreq_policy *policy)
{
	policy->cur = policy->min = policy->cpuinfo.min_freq = LOWEST_KHZ;
	policy->max = policy->cpuinfo.max_freq = BOOST_KHZ;
	policy->fast_switch_possible = !strcmp(kind, "passive");
	if (!strcmp(kind, "active"))
		policy->policy = CPUFREQ_POLICY_POWERSAVE;
	return 0;
}

static int verify_range(struct cpufreq_policy_data *policy)
{
	cpufreq_verify_within_cpu_limits(policy);
	return 0;
}

static int set_policy(struct cpufreq_policy *policy)
{
	set_limit(policy->cpu, policy->max);
	policy->cur = policy->min;
	return 0;
}

/* A governor's wish is reported as a change, but is only a hint to the hardware. */
static int hint(struct cpufreq_policy *policy, unsigned int khz, unsigned int relation)
{
	struct cpufreq_freqs change = { .old = policy->cur, .new = khz };

	cpufreq_freq_transition_begin(policy, &change);
	set_limit(policy->cpu, policy->max);
	cpufreq_freq_transition_end(policy, &change, 0);
	return 0;
}

static unsigned int hint_fast(struct cpufreq_policy *policy, unsigned int khz)
{
	set_limit(policy->cpu, policy->max);
	return khz;
}

/* schedutil reports nothing of these. Kernels differ in the arguments. */
static void hint_silently(void)
{
}

static struct cpufreq_frequency_table table[] = {
	{ .frequency = NOMINAL_KHZ }, { .frequency = 2400000 },		  { .frequency = 1200000 },
	{ .frequency = LOWEST_KHZ },  { .frequency = CPUFREQ_TABLE_END },
};

static int init_table(struct cpufreq_policy *policy)
{
	policy->freq_table = table;
	policy->cpuinfo.max_freq = BOOST_KHZ;
	policy->cur = NOMINAL_KHZ;
	return 0;
}

/* The highest state is the one that boosts. */
static int enter_state(struct cpufreq_policy *policy, unsigned int index)
{
	set_limit(policy->cpu, index ? table[index].frequency : BOOST_KHZ);
	return 0;
}

static struct cpufreq_driver drivers[] = {
	{ .name = "active",
	  .flags = CPUFREQ_CONST_LOOPS,
	  .init = init_range,
	  .verify = verify_range,
	  .setpolicy = set_policy },
	{ .name = "passive",
	  .flags = CPUFREQ_CONST_LOOPS | CPUFREQ_NEED_UPDATE_LIMITS,
	  .init = init_range,
	  .verify = verify_range,
	  .target = hint,
	  .fast_switch = hint_fast,
	  .adjust_perf = (void *)hint_silently },
	{ .name = "acpi",
	  .flags = CPUFREQ_CONST_LOOPS,
	  .init = init_table,
	  .verify = cpufreq_generic_frequency_table_verify,
	  .target_index = enter_state },
};

static struct cpufreq_driver *driver;

/* Cooling, which asks as ACPI's does */

static struct freq_qos_request cooling;

static int cool(const char *text, const struct kernel_param *parameter)
{
	struct cpufreq_policy *policy;
	unsigned int khz;
	int error = kstrtouint(text, 0, &khz);

	policy = error ? NULL : cpufreq_cpu_get(0);
	if (!policy)
		return error ?: -ENODEV;
	if (freq_qos_request_active(&cooling))
		freq_qos_remove_request(&cooling);
	if (khz)
		error = freq_qos_add_request(&policy->constraints, &cooling, FREQ_QOS_MAX, khz);
	flush_work(&policy->update);
	cpufreq_cpu_put(policy);
	return min(error, 0);
}
module_param_call(thermal_cap, cool, NULL, NULL, 0200);
MODULE_PARM_DESC(thermal_cap, "write kHz to cap CPU 0, and 0 to lift that");

static struct tracepoint *idle_tracepoint;

static void find_idle(struct tracepoint *tracepoint, void *unused)
{
	if (!strcmp(tracepoint->name, "cpu_idle"))
		idle_tracepoint = tracepoint;
}

static void release_hardware(void)
{
	rubato_meter_unregister(&meter);
	tracepoint_probe_unregister(idle_tracepoint, on_idle, NULL);
	tracepoint_synchronize_unregister();
}

static int __init test_pstate_init(void)
{
	int error;

	for (int i = 0; i < ARRAY_SIZE(drivers); i++)
		if (!strcmp(kind, drivers[i].name))
			driver = &drivers[i];
	if (!driver)
		return -EINVAL;
	for_each_kernel_tracepoint(find_idle, NULL);
	error = tracepoint_probe_register(idle_tracepoint, on_idle, NULL);
	if (error)
		return error;
	if (with_meter)
		error = rubato_meter_register(&meter);
	if (!error)
		error = cpufreq_register_driver(driver);
	if (error)
		release_hardware();
	return error;
}

static void __exit test_pstate_exit(void)
{
	if (freq_qos_request_active(&cooling))
		freq_qos_remove_request(&cooling);
	cpufreq_unregister_driver(driver);
	release_hardware();
}

module_init(test_pstate_init);
module_exit(test_pstate_exit);
MODULE_DESCRIPTION("CPUs that choose their own frequency, for Rubato's tests");
MODULE_LICENSE("GPL");
