/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/*
 * What follows the record header for each event that the module lays out itself. A trailing
 * array is a NUL-terminated string. Task names are not stored here: the packet names every task
 * whose id appears.
 */
#ifndef RUBATO_COMMON_PAYLOAD_H
#define RUBATO_COMMON_PAYLOAD_H

#include "common/types.h"

struct rubato_sched_switch {
	s32 prev_pid;
	s16 prev_prio;
	u16 prev_state; /* as in the kernel's event: 1 S, 2 D, ... 0x80 I, 0x100 preempted */
	s32 next_pid;
	s16 next_prio;
} __packed;

/* sched_wakeup, sched_wakeup_new, and revision 0 of sched_waking */
struct rubato_sched_wake {
	s32 pid;
	s16 prio;
	u16 target_cpu;
} __packed;

/* What ran on the CPU. In any but a task's context, the current task was merely interrupted. */
enum rubato_waker_context {
	RUBATO_WAKER_TASK,
	RUBATO_WAKER_SOFTIRQ,
	RUBATO_WAKER_HARDIRQ,
	RUBATO_WAKER_NMI
};

struct rubato_sched_waking {
	s32 pid;
	s16 prio;
	u16 target_cpu;
	u8 waker_context;
} __packed;

struct rubato_sched_migrate_task {
	s32 pid;
	s16 prio;
	u16 orig_cpu;
	u16 dest_cpu;
} __packed;

struct rubato_sched_process_fork {
	s32 parent_pid;
	s32 child_pid;
} __packed;

/* The longest text of a program's arguments, without its NUL. */
#define RUBATO_ARGS_MAX 1024

/* From revision 1 on, that text follows the filename. */
struct rubato_sched_process_exec {
	s32 pid;
	s32 old_pid;
	char filename[];
} __packed;

/* Revision 0 of sched_process_exit */
struct rubato_sched_bare_exit {
	s32 pid;
	s16 prio;
} __packed;

struct rubato_sched_process_exit {
	s32 pid;
	s16 prio;
	u16 exit_code; /* as wait(2) gives it */
} __packed;

/* Less than this, between two looks at the kernel's account, is not recorded. */
#define RUBATO_STEAL_MIN_NS 100000

struct rubato_steal {
	u64 ns;
} __packed;

struct rubato_irq_handler_entry {
	s32 irq;
	char name[];
} __packed;

struct rubato_irq_handler_exit {
	s32 irq;
	u8 ret;
} __packed;

/* softirq_entry, softirq_exit, softirq_raise */
struct rubato_softirq {
	u8 vec;
} __packed;

/* x86: the _entry and _exit of local_timer, reschedule, call_function and call_function_single */
struct rubato_irq_vector {
	u8 vector;
} __packed;

struct rubato_block_rq_issue {
	u32 dev; /* major << 20 | minor */
	u64 sector;
	u32 nr_sector;
	u32 bytes;
	char rwbs[];
} __packed;

struct rubato_block_bio_queue {
	u32 dev;
	u64 sector;
	u32 nr_sector;
	char rwbs[];
} __packed;

/* block_rq_complete, block_bio_complete */
struct rubato_block_complete {
	u32 dev;
	u64 sector;
	u32 nr_sector;
	s16 error; /* negative errno */
	char rwbs[];
} __packed;

/* cpu_idle, cpu_frequency */
struct rubato_cpu_state {
	u32 state;
	u32 cpu_id;
} __packed;

enum rubato_mark_kind {
	RUBATO_MARK_POINT,
	RUBATO_MARK_BEGIN,
	RUBATO_MARK_END
};

struct rubato_mark {
	u8 kind;
	char text[];
} __packed;

struct rubato_value {
	s64 value;
	char name[];
} __packed;

struct rubato_trigger {
	u8 trigger; /* its number, or 255 for an oops or warning */
	u32 event; /* the id of the one that fired it */
	u64 duration_ns; /* of the span that this event ended, or 0 */
} __packed;

/*
 * Has the stacks of a task that has been off the CPU for long. It is that task's own event, just
 * after it has got a CPU again; or with `waiting`, anyone's, while the stretch still lasts.
 */
struct rubato_wait_stack {
	s32 pid;
	u8 waiting;
} __packed;

/* Has the stacks of whatever wakes a task from a long sleep. It is next to that sched_waking. */
struct rubato_waker_stack {
	s32 pid; /* of the woken task */
} __packed;

/*
 * The frequency channel. Its events have no task, and each starts with its own CLOCK_BOOTTIME.
 * They are on the reporting CPU's ring, which need not be that of `cpu`. Zero kHz means unknown.
 */

/* For every CPU: at the start, early in each packet, and on request. */
struct rubato_frequency_state {
	u64 time;
	u32 cpu;
	u32 khz;
	u32 min_khz;
	u32 max_khz;
	u8 online;
} __packed;

/* As reported, even if no such CPU exists. */
struct rubato_frequency_change {
	u64 time;
	u32 cpu;
	u32 old_khz;
	u32 new_khz;
} __packed;

struct rubato_frequency_limits {
	u64 time;
	u32 cpu;
	u32 min_khz;
	u32 max_khz;
} __packed;

/* The average frequency over the `busy_ns` from `since` to `time` in which the CPU was not idle. */
struct rubato_frequency_measured {
	u64 time;
	u32 cpu;
	u32 khz;
	u64 since;
	u64 busy_ns;
} __packed;

/* The same under the same name, as the first release stored it. */
struct rubato_frequency_average {
	u64 time;
	u32 cpu;
	u32 khz;
	u64 since;
} __packed;

/* What tells a CPU's real frequency. A change that does not is only the kernel's request. */
enum rubato_frequency_source {
	RUBATO_KHZ_KERNEL,
	RUBATO_KHZ_KERNEL_BELOW_TOP, /* asked for the top, the hardware boosts as it likes */
	RUBATO_KHZ_NONE, /* the hardware chooses, and is not measured */
	RUBATO_KHZ_MEASURED
};

/* Before the state of each CPU that has a driver or is measured, and when it changes. */
struct rubato_frequency_policy {
	u64 time;
	u32 cpu;
	u32 top_khz; /* the upper limit while nothing caps the CPU */
	u8 source;
} __packed;

/* What is known of the real frequency, when cpufreq states `khz`. */
static inline u32 rubato_known_khz(u8 source, u32 top_khz, u32 khz)
{
	if (source == RUBATO_KHZ_KERNEL_BELOW_TOP)
		return khz < top_khz ? khz : 0;
	return source == RUBATO_KHZ_KERNEL ? khz : 0;
}

struct rubato_hotplug {
	u64 time;
	u32 cpu;
	u8 online;
} __packed;

struct rubato_suspend {
	u64 time;
	u8 suspended;
	u64 slept_ns; /* in all since boot: CLOCK_BOOTTIME less CLOCK_MONOTONIC */
} __packed;

/* After a step, and with every restatement. */
struct rubato_wall_clock {
	u64 time;
	s64 offset_ns; /* CLOCK_REALTIME less CLOCK_BOOTTIME */
} __packed;

/* At start, pause, resume and stop, and with every restatement. */
struct rubato_pause {
	u64 time;
	u8 paused;
} __packed;

#endif
