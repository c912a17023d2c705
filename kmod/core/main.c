// SPDX-License-Identifier: GPL-2.0-only
#include <linux/module.h>
#include <linux/panic_notifier.h>

#include "common/version.h"
#include "kmod/core/defer.h"
#include "kmod/core/device.h"
#include "kmod/core/limit.h"
#include "kmod/core/part.h"

#if !defined(CONFIG_EVENT_TRACING) || !defined(CONFIG_HAVE_SYSCALL_TRACEPOINTS)
#error "Rubato needs a kernel with CONFIG_EVENT_TRACING, on an architecture that traces syscalls"
#endif

/* Sources of events come first: they stop before the rules that they use, and time outlasts all. */
const struct rubato_part *const rubato_parts[] = {
#ifdef RUBATO_HAS_BRIDGE
	&rubato_bridge_part,
#endif
#ifdef RUBATO_HAS_GENERATED
	&rubato_generated_part,
#endif
#ifdef RUBATO_HAS_PROBES
	&rubato_probes_part,
#endif
	&rubato_marker_part,	&rubato_readings_part,
#ifdef RUBATO_HAS_RULES
	&rubato_rules_part,
#endif
#ifdef RUBATO_HAS_RESERVED
	&rubato_reserved_part,
#endif
	&rubato_time_part,	NULL,
};

/*
 * Without kdump, the CPU that panicked goes on taking interrupts. By the time that a hypervisor
 * dumps the memory, their events would have overwritten those that led to the panic.
 */
static int on_panic(struct notifier_block *block, unsigned long unused, void *text)
{
	rubato_traces_freeze();
	return NOTIFY_DONE;
}

static struct notifier_block panic_block = { .notifier_call = on_panic, .priority = INT_MAX };

static int __init rubato_init(void)
{
	int error;

	rubato_parts_call(init);
	rubato_limits_init();
	error = rubato_device_register();
	if (error) {
		rubato_limits_exit();
		rubato_parts_call(exit);
		return error;
	}
	atomic_notifier_chain_register(&panic_notifier_list, &panic_block);
	return 0;
}

/* Each descriptor, persistent trace and registered counter holds the module: none is left. */
static void __exit rubato_exit(void)
{
	atomic_notifier_chain_unregister(&panic_notifier_list, &panic_block);
	rubato_device_unregister();
	rubato_limits_exit();
	rubato_parts_call(exit);
	rubato_defer_wait();
}

module_init(rubato_init);
module_exit(rubato_exit);

MODULE_DESCRIPTION("Rubato kernel tracer");
MODULE_LICENSE("GPL");
MODULE_VERSION(RUBATO_VERSION);
