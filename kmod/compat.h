/* SPDX-License-Identifier: GPL-2.0-only */
/* What differs between kernels. Kbuild looks for each name in the kernel's headers. */
#ifndef RUBATO_KMOD_COMPAT_H
#define RUBATO_KMOD_COMPAT_H

#include <linux/clocksource_ids.h>
#include <linux/mm.h>
#include <linux/timekeeping.h>
#include <linux/timer.h>
#include <linux/tracepoint.h>
#include <linux/workqueue.h>

/* For work that may run on any housekeeping CPU. */
#ifdef HAVE_system_dfl_wq
#define rubato_unbound_wq system_dfl_wq
#else
#define rubato_unbound_wq system_unbound_wq
#endif

#ifdef HAVE_timer_delete_sync
#define rubato_timer_delete_sync timer_delete_sync
#else
#define rubato_timer_delete_sync del_timer_sync
#endif

/* Whether x86's firmware has any of these addresses as RAM, and none as reserved. */
#ifdef HAVE_e820__mapped_raw_any
#define RUBATO_SEES_FIRMWARE_MAP true
#define rubato_firmware_has_ram(start, end)                 \
	(e820__mapped_raw_any(start, end, E820_TYPE_RAM) && \
	 !e820__mapped_raw_any(start, end, E820_TYPE_RESERVED))
#else
#define RUBATO_SEES_FIRMWARE_MAP false
#define rubato_firmware_has_ram(start, end) true
#endif

/* The memory that reserve_mem= has given this name. */
static inline bool rubato_find_reserve_mem(const char *name, phys_addr_t *start, phys_addr_t *size)
{
#ifdef HAVE_reserve_mem_find_by_name
	return reserve_mem_find_by_name(name, start, size);
#else
	return false;
#endif
}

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
