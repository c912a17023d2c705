// SPDX-License-Identifier: GPL-2.0-only
/*
 * Writing N to the parameter `us` takes the writer's CPU away for that long, as a hypervisor would,
 * and adds it to the kernel's account of stolen time. Emulation has no such account of its own.
 */
#include <linux/delay.h>
#include <linux/kernel_stat.h>
#include <linux/module.h>

static int steal(const char *text, const struct kernel_param *parameter)
{
	unsigned long flags;
	unsigned int us;
	int error = kstrtouint(text, 10, &us);

	if (error)
		return error;
	local_irq_save(flags);
	mdelay(us / USEC_PER_MSEC);
	udelay(us % USEC_PER_MSEC);
	kcpustat_this_cpu->cpustat[CPUTIME_STEAL] += (u64)us * NSEC_PER_USEC;
	local_irq_restore(flags);
	return 0;
}
module_param_call(us, steal, NULL, NULL, 0200);

MODULE_DESCRIPTION("A hypervisor that steals time, for Rubato's tests");
MODULE_LICENSE("GPL");
