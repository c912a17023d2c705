/* SPDX-License-Identifier: GPL-2.0-only */
/* What differs between kernels. Kbuild looks for each name in the kernel's headers. */
#ifndef RUBATO_KMOD_COMPAT_H
#define RUBATO_KMOD_COMPAT_H

#include <linux/clocksource_ids.h>
#include <linux/timekeeping.h>
#include <linux/tracepoint.h>
#include <linux/workqueue.h>

/* For work that may run on any housekeeping CPU. */
#ifdef HAVE_system_dfl_wq
#define rubato_unbound_wq system_dfl_wq
#else
#define rubato_unbound_wq system_unbound_wq
#endif

/* Keep a syscall's probe on its CPU. Until those could sleep, the tracepoint did so itself. */
#if defined(__DO_TRACE) && !defined(TRACE_EVENT_SYSCALL)
#define rubato_syscall_pin() lockdep_assert_preemption_disabled()
#define rubato_syscall_unpin() ((void)0)
#else
#define rubato_syscall_pin() preempt_disable_notrace()
#define rubato_syscall_unpin() preempt_enable_notrace()
#endif

/* The kernel's clock source and CLOCK_MONOTONIC_RAW, at one moment. */
struct rubato_clock_reading {
	enum clocksource_ids source;
	u64 cycles;
	ktime_t raw;
};

static inline struct rubato_clock_reading rubato_read_clock_source(void)
{
	struct system_time_snapshot now;

#ifdef HAVE_ktime_get_snapshot_id
	ktime_get_snapshot_id(CLOCK_MONOTONIC, &now);
	return (struct rubato_clock_reading){ now.cs_id, now.cycles, now.monoraw };
#else
	ktime_get_snapshot(&now);
	return (struct rubato_clock_reading){ now.cs_id, now.cycles, now.raw };
#endif
}

#endif
