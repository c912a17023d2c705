// SPDX-License-Identifier: GPL-2.0-only
/*
 * An energy model for the CPUs of test_cpufreq.ko. Like a vendor's, it is only roughly right: it
 * knows nothing of leakage, and its voltages are not those of test_meter.ko. The kernel never
 * removes a CPU's model, so a guest that has loaded this is spoiled.
 */
#include <linux/cpu.h>
#include <linux/cpufreq.h>
#include <linux/energy_model.h>
#include <linux/module.h>

static const struct {
	unsigned long khz;
	unsigned long microwatts;
} states[] = {
	{ 300000, 75000 },   { 600000, 170000 },  { 1000000, 340000 },
	{ 1400000, 600000 }, { 1800000, 980000 },
};

static int active_power(struct device *device, unsigned long *power, unsigned long *khz)
{
	for (int i = 0; i < ARRAY_SIZE(states); i++) {
		if (states[i].khz < *khz)
			continue;
		*khz = states[i].khz;
		*power = states[i].microwatts;
		return 0;
	}
	return -EINVAL;
}

static int __init test_energy_model_init(void)
{
	struct em_data_callback callback = EM_DATA_CB(active_power);
	unsigned int cpu;

	for_each_online_cpu(cpu) {
		struct cpufreq_policy *policy = cpufreq_cpu_get(cpu);
		int error = 0;

		if (!policy)
			return -ENODEV;
		if (!em_cpu_get(cpu))
			error = em_dev_register_perf_domain(get_cpu_device(cpu), ARRAY_SIZE(states),
							    &callback, policy->related_cpus, true);
		cpufreq_cpu_put(policy);
		if (error)
			return error;
	}
	return 0;
}

static void __exit test_energy_model_exit(void)
{
}

module_init(test_energy_model_init);
module_exit(test_energy_model_exit);
MODULE_DESCRIPTION("An energy model for Rubato's tests");
MODULE_LICENSE("GPL");
