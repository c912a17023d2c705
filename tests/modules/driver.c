// SPDX-License-Identifier: GPL-2.0-only
/*
 * A driver with events of its own. Its state is 1 while it loads and -1 while it unloads. Writing
 * a number to `fire` makes that the state; writing one to `burst` gives so many other events,
 * and one to `kinds` so many with a field of each kind.
 */
#include <linux/module.h>

#define CREATE_TRACE_POINTS
#include "tests/modules/driver_events.h"

static int fire(const char *text, const struct kernel_param *parameter)
{
	int number, error = kstrtoint(text, 0, &number);

	if (error)
		return error;
	trace_driver_state(number);
	trace_driver_kinds(clamp(number, 0, 1000), cpu_online_mask, fire);
	return 0;
}

static int burst(const char *text, const struct kernel_param *parameter)
{
	int count, error = kstrtoint(text, 0, &count);

	for (int i = 0; !error && i < count; i++) {
		trace_driver_numbers(i);
		trace_driver_text("fifteen letters", i);
		cond_resched();
	}
	return error;
}

static int kinds(const char *text, const struct kernel_param *parameter)
{
	int count, error = kstrtoint(text, 0, &count);

	for (int i = 0; !error && i < count; i++) {
		trace_driver_kinds(8, cpu_online_mask, kinds);
		cond_resched();
	}
	return error;
}

module_param_call(fire, fire, NULL, NULL, 0200);
module_param_call(burst, burst, NULL, NULL, 0200);
module_param_call(kinds, kinds, NULL, NULL, 0200);

static int __init driver_load(void)
{
	trace_driver_state(1);
	return 0;
}

static void __exit driver_unload(void)
{
	trace_driver_state(-1);
}

module_init(driver_load);
module_exit(driver_unload);

MODULE_DESCRIPTION("Events of a module, for the bridge");
MODULE_LICENSE("GPL");
