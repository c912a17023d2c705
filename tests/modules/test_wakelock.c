// SPDX-License-Identifier: GPL-2.0-only
/* The device "test-modem" and its wakeup source "modem", which can each stand in a suspend's way. */
#include <linux/module.h>
#include <linux/platform_device.h>

static bool refuses;
module_param(refuses, bool, 0644);
MODULE_PARM_DESC(refuses, "the device's suspend callback fails");

static bool interrupts;
module_param(interrupts, bool, 0644);
MODULE_PARM_DESC(interrupts, "the wakeup source reports an event as the device is suspended");

static struct platform_device *modem;
static struct wakeup_source *source;

static int set_held(const char *text, const struct kernel_param *parameter)
{
	bool held;
	int error = kstrtobool(text, &held);

	if (error)
		return error;
	if (held)
		__pm_stay_awake(source);
	else
		__pm_relax(source);
	return 0;
}
module_param_call(held, set_held, NULL, NULL, 0200);
MODULE_PARM_DESC(held, "takes the wakeup source, or lets it go");

static int suspend(struct device *device)
{
	if (interrupts)
		pm_wakeup_ws_event(source, 0, true);
	return refuses ? -EBUSY : 0;
}

static const struct dev_pm_ops pm_ops = { .suspend = suspend };
static struct platform_driver driver = { .driver = { .name = "test-modem", .pm = &pm_ops } };

static int __init test_wakelock_init(void)
{
	int error = platform_driver_register(&driver);

	if (error)
		return error;
	source = wakeup_source_register(NULL, "modem");
	modem = platform_device_register_simple("test-modem", PLATFORM_DEVID_NONE, NULL, 0);
	error = PTR_ERR_OR_ZERO(modem);
	if (error) {
		wakeup_source_unregister(source);
		platform_driver_unregister(&driver);
	}
	return error;
}

static void __exit test_wakelock_exit(void)
{
	platform_device_unregister(modem);
	wakeup_source_unregister(source);
	platform_driver_unregister(&driver);
}

module_init(test_wakelock_init);
module_exit(test_wakelock_exit);
MODULE_DESCRIPTION("A wakeup source for Rubato's tests");
MODULE_LICENSE("GPL");
