// SPDX-License-Identifier: GPL-2.0-only
/*
 * Writes `count` numbers and the mark "farewell" where a CPU will take no more interrupts: late
 * in a suspend, and on its way offline.
 */
#include <linux/kprobes.h>
#include <linux/module.h>
#include <trace/events/power.h>

#include "kmod/rubato.h"

static unsigned int count;
module_param(count, uint, 0);

static void say_farewell(void)
{
	for (unsigned int number = 0; number < count; number++)
		rubato_value("number", number);
	rubato_mark("farewell");
}

static void on_suspend_step(void *unused, const char *step, int value, bool starts)
{
	if (starts && !strcmp(step, "syscore_suspend"))
		say_farewell();
}

static int on_dying(struct kprobe *probe, struct pt_regs *registers)
{
	say_farewell();
	return 0;
}

/* Tracepoints are silent on a CPU that has left the online mask. */
static struct kprobe dying = { .symbol_name = "smpcfd_dying_cpu", .pre_handler = on_dying };

static int __init farewell_init(void)
{
	int error = register_kprobe(&dying);

	if (error)
		return error;
	error = register_trace_suspend_resume(on_suspend_step, NULL);
	if (error)
		unregister_kprobe(&dying);
	return error;
}

static void __exit farewell_exit(void)
{
	unregister_trace_suspend_resume(on_suspend_step, NULL);
	tracepoint_synchronize_unregister();
	unregister_kprobe(&dying);
}

module_init(farewell_init);
module_exit(farewell_exit);

MODULE_DESCRIPTION("Events from a CPU's last moments");
MODULE_LICENSE("GPL");
