/* SPDX-License-Identifier: GPL-2.0-only */
/* The events that recording itself causes, and that are left out so that they do not feed it. */
#ifndef RUBATO_KMOD_OWN_H
#define RUBATO_KMOD_OWN_H

#include <linux/tracepoint-defs.h>
#include <linux/uaccess.h>

#include "kmod/core/defer.h"
#include "kmod/core/trace.h"

/* Whether a thread of the trace's owner is running. No owner is 0, like the idle task. */
static __always_inline bool rubato_is_owner(const struct rubato_trace *trace)
{
	pid_t owner = READ_ONCE(trace->owner);

	return unlikely(current->tgid == owner) && owner && in_task();
}

/* For a hit while another is being recorded: the drain's wake-up, or a fault where a stack ends. */
static inline bool rubato_is_own_doing(const struct tracepoint *tracepoint)
{
	if (rubato_is_deferring())
		return true;
	return pagefault_disabled() && !strcmp(tracepoint->name, "page_fault_kernel");
}

#endif
