// SPDX-License-Identifier: GPL-2.0-only
#include <linux/module.h>

#include "common/version.h"
#include "counter.h"
#include "device.h"
#include "measure.h"

#if !defined(CONFIG_EVENT_TRACING) || !defined(CONFIG_HAVE_SYSCALL_TRACEPOINTS)
#error "Rubato needs a kernel with CONFIG_EVENT_TRACING, on an architecture that traces syscalls"
#endif

static int __init rubato_init(void)
{
	rubato_counter_init();
	rubato_measure_init();
	return rubato_device_register();
}

/* Each descriptor, persistent trace and registered counter holds the module: none is left. */
static void __exit rubato_exit(void)
{
	rubato_device_unregister();
}

module_init(rubato_init);
module_exit(rubato_exit);

MODULE_DESCRIPTION("Rubato kernel tracer");
MODULE_LICENSE("GPL");
MODULE_VERSION(RUBATO_VERSION);
