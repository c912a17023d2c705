// SPDX-License-Identifier: GPL-2.0-only
/*
 * The thermal zone "soc", and a cooling device that caps every cpufreq policy while the zone is
 * above its trip point. The kernel's own cpufreq cooling device is not built for x86, so this one
 * makes the same requests. Load a cpufreq driver with a rising table first.
 */
#include <linux/cpufreq.h>
#include <linux/module.h>
#include <linux/pm_qos.h>
#include <linux/thermal.h>
#include <linux/tick.h>

#define AMBIENT 40000

static int trip = 70000;
module_param(trip, int, 0444);
MODULE_PARM_DESC(trip, "in thousandths of a degree, like the others");

static uint cap_state = 3;
module_param(cap_state, uint, 0444);
MODULE_PARM_DESC(cap_state, "how many steps below the top frequency the cap is");

static uint poll_ms;
module_param(poll_ms, uint, 0444);
MODULE_PARM_DESC(poll_ms, "how often the kernel reads the zone");

static uint heating, cooling;
module_param(heating, uint, 0644);
MODULE_PARM_DESC(heating, "the rise for each millisecond that a CPU is busy");
module_param(cooling, uint, 0644);
MODULE_PARM_DESC(cooling, "the fall in each millisecond");

static int temperature = AMBIENT;
module_param_named(unreported, temperature, int, 0644);
MODULE_PARM_DESC(unreported, "the temperature; writing it here tells the kernel nothing");

static DEFINE_PER_CPU(struct freq_qos_request, caps);
static struct thermal_cooling_device *cooler;
static struct thermal_zone_device *zone;
static struct cpufreq_frequency_table *steps;
static unsigned long top_step, state;

static int report_temperature(const char *text, const struct kernel_param *parameter)
{
	int error = kstrtoint(text, 10, &temperature);

	if (!error && zone)
		thermal_zone_device_update(zone, THERMAL_EVENT_UNSPECIFIED);
	return error;
}
module_param_call(temperature, report_temperature, param_get_int, &temperature, 0644);
MODULE_PARM_DESC(temperature, "the same; the kernel reads the zone at once");

/* The zone's lock is held. */
static int get_temp(struct thermal_zone_device *unused, int *result)
{
	static u64 last_us, last_idle_us;
	u64 now_us = ktime_to_us(ktime_get()), idle_us = 0;
	s64 passed_us = now_us - last_us, busy_us;
	unsigned int cpu;

	for_each_online_cpu(cpu)
		idle_us += get_cpu_idle_time(cpu, NULL, false);
	busy_us = passed_us * num_online_cpus() - (idle_us - last_idle_us);
	if (last_us && heating) {
		temperature += div_s64(busy_us * heating - passed_us * cooling, USEC_PER_MSEC);
		temperature = clamp(temperature, AMBIENT, trip + 30000);
	}
	last_us = now_us;
	last_idle_us = idle_us;
	*result = temperature;
	return 0;
}

static int get_max_state(struct thermal_cooling_device *unused, unsigned long *result)
{
	*result = top_step;
	return 0;
}

static int get_cur_state(struct thermal_cooling_device *unused, unsigned long *result)
{
	*result = state;
	return 0;
}

static int set_cur_state(struct thermal_cooling_device *unused, unsigned long wanted)
{
	unsigned int cpu;

	if (wanted > top_step)
		return -EINVAL;
	state = wanted;
	for_each_possible_cpu(cpu)
		if (freq_qos_request_active(&per_cpu(caps, cpu)))
			freq_qos_update_request(&per_cpu(caps, cpu),
						steps[top_step - state].frequency);
	return 0;
}

static const struct thermal_cooling_device_ops cooler_ops = {
	.get_max_state = get_max_state,
	.get_cur_state = get_cur_state,
	.set_cur_state = set_cur_state,
};

#ifdef HAVE_should_bind
static bool should_bind(struct thermal_zone_device *unused, const struct thermal_trip *point,
			struct thermal_cooling_device *device, struct cooling_spec *spec)
{
	spec->lower = spec->upper = cap_state;
	return device == cooler;
}

static struct thermal_zone_device_ops zone_ops = { .get_temp = get_temp,
						   .should_bind = should_bind };

static struct thermal_zone_device *register_zone(struct thermal_zone_params *parameters)
{
	struct thermal_trip point = { .temperature = trip, .type = THERMAL_TRIP_PASSIVE };

	return thermal_zone_device_register_with_trips("soc", &point, 1, NULL, &zone_ops,
						       parameters, poll_ms, poll_ms);
}
#else
static int bind(struct thermal_zone_device *own, struct thermal_cooling_device *device)
{
	if (device != cooler)
		return 0;
	return thermal_zone_bind_cooling_device(own, 0, device, cap_state, cap_state,
						THERMAL_WEIGHT_DEFAULT);
}

static int unbind(struct thermal_zone_device *own, struct thermal_cooling_device *device)
{
	return device == cooler ? thermal_zone_unbind_cooling_device(own, 0, device) : 0;
}

static int get_trip_type(struct thermal_zone_device *own, int index, enum thermal_trip_type *type)
{
	*type = THERMAL_TRIP_PASSIVE;
	return 0;
}

static int get_trip_temp(struct thermal_zone_device *own, int index, int *result)
{
	*result = trip;
	return 0;
}

static struct thermal_zone_device_ops zone_ops = {
	.get_temp = get_temp,
	.bind = bind,
	.unbind = unbind,
	.get_trip_type = get_trip_type,
	.get_trip_temp = get_trip_temp,
};

static struct thermal_zone_device *register_zone(struct thermal_zone_params *parameters)
{
	return thermal_zone_device_register("soc", 1, 0, NULL, &zone_ops, parameters, poll_ms,
					    poll_ms);
}
#endif

static int add_caps(void)
{
	unsigned int cpu;

	for_each_online_cpu(cpu) {
		struct cpufreq_policy *policy = cpufreq_cpu_get(cpu);
		int error;

		if (!policy)
			return -ENODEV;
		steps = policy->freq_table;
		top_step = cpufreq_table_count_valid_entries(policy) - 1;
		error = freq_qos_add_request(&policy->constraints, &per_cpu(caps, cpu),
					     FREQ_QOS_MAX, FREQ_QOS_MAX_DEFAULT_VALUE);
		cpufreq_cpu_put(policy);
		if (error < 0)
			return error;
	}
	return 0;
}

static void test_thermal_exit(void)
{
	unsigned int cpu;

	if (!IS_ERR_OR_NULL(zone))
		thermal_zone_device_unregister(zone);
	if (!IS_ERR_OR_NULL(cooler))
		thermal_cooling_device_unregister(cooler);
	for_each_possible_cpu(cpu)
		if (freq_qos_request_active(&per_cpu(caps, cpu)))
			freq_qos_remove_request(&per_cpu(caps, cpu));
}

static int __init test_thermal_init(void)
{
	static struct thermal_zone_params parameters = { .governor_name = "step_wise",
							 .no_hwmon = true };
	int error = add_caps();

	if (!error) {
		cooler = thermal_cooling_device_register("cpufreq-cpu0", NULL, &cooler_ops);
		error = PTR_ERR_OR_ZERO(cooler);
	}
	if (!error) {
		zone = register_zone(&parameters);
		error = PTR_ERR_OR_ZERO(zone);
	}
	if (!error)
		error = thermal_zone_device_enable(zone);
	if (error)
		test_thermal_exit();
	return error;
}

module_init(test_thermal_init);
module_exit(test_thermal_exit);
MODULE_DESCRIPTION("A thermal zone for Rubato's tests");
MODULE_LICENSE("GPL");
