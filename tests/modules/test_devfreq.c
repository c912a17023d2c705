// SPDX-License-Identifier: GPL-2.0-only
/*
 * The devfreq device "test-gpu", which runs at 200, 400 or 800 MHz. It is never busy, so it keeps
 * to its min_freq.
 */
#include <linux/devfreq.h>
#include <linux/module.h>
#include <linux/platform_device.h>
#include <linux/pm_opp.h>

#define LOWEST_HZ 200000000UL
#define HIGHEST_HZ 800000000UL

static struct platform_device *gpu;
static struct devfreq *devfreq;
static unsigned long current_hz = LOWEST_HZ;

static int target(struct device *device, unsigned long *hz, u32 flags)
{
	struct dev_pm_opp *point = devfreq_recommended_opp(device, hz, flags);

	if (IS_ERR(point))
		return PTR_ERR(point);
	dev_pm_opp_put(point);
	current_hz = *hz;
	return 0;
}

static int get_dev_status(struct device *device, struct devfreq_dev_status *status)
{
	*status = (struct devfreq_dev_status){ .total_time = 1, .current_frequency = current_hz };
	return 0;
}

static struct devfreq_dev_profile profile = {
	.initial_freq = LOWEST_HZ,
	.target = target,
	.get_dev_status = get_dev_status,
};

static void test_devfreq_exit(void)
{
	if (!IS_ERR_OR_NULL(devfreq))
		devfreq_remove_device(devfreq);
	dev_pm_opp_remove_all_dynamic(&gpu->dev);
	platform_device_unregister(gpu);
}

static int __init test_devfreq_init(void)
{
	int error = 0;

	gpu = platform_device_register_simple("test-gpu", PLATFORM_DEVID_NONE, NULL, 0);
	if (IS_ERR(gpu))
		return PTR_ERR(gpu);
	for (unsigned long hz = LOWEST_HZ; !error && hz <= HIGHEST_HZ; hz *= 2)
		error = dev_pm_opp_add(&gpu->dev, hz, 0);
	if (!error) {
		devfreq = devfreq_add_device(&gpu->dev, &profile, DEVFREQ_GOV_SIMPLE_ONDEMAND,
					     NULL);
		error = PTR_ERR_OR_ZERO(devfreq);
	}
	if (error)
		test_devfreq_exit();
	return error;
}

module_init(test_devfreq_init);
module_exit(test_devfreq_exit);
MODULE_DESCRIPTION("A devfreq device for Rubato's tests");
MODULE_LICENSE("GPL");
