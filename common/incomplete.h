/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/*
 * Stretches of a trace in which the kernel may have withheld events: their records in the frequency
 * channel, and the requests about them. abi.h has the conventions. The module announces all this
 * with RUBATO_FEATURE_INCOMPLETE.
 */
#ifndef RUBATO_COMMON_INCOMPLETE_H
#define RUBATO_COMMON_INCOMPLETE_H

#include "common/abi.h"

#define RUBATO_FEATURE_INCOMPLETE (1ULL << 8)

enum rubato_cause {
	RUBATO_CAUSE_BPF, /* a program on the same event can hide it from perf */
	RUBATO_CAUSE_PERF_BUSY, /* with another event, in the same context */
	RUBATO_CAUSE_HOTPLUG, /* perf does not serve a CPU that is coming or going */
	RUBATO_CAUSE_KPROBE_MISSED,
	RUBATO_CAUSE_MODULE, /* it ran before its events were enabled */
	RUBATO_CAUSE_THROTTLED, /* perf's limit on the rate of samples */
	RUBATO_CAUSE_DEEP_RETURNS, /* the limit on nested uretprobes */
	RUBATO_CAUSE_NO_BUFFER, /* there was no memory for a new CPU's rings */
	RUBATO_CAUSE_OVERRUN, /* another tracer's buffer was full, and it does not say by how much */
	RUBATO_CAUSE_DAMAGE, /* in the file that the trace was converted from */
	RUBATO_CAUSE_32_BIT_CALLS, /* ftrace's events of syscalls leave them out */
	RUBATO_CAUSES
};

#define RUBATO_ANY_CPU (-1)
#define RUBATO_ANY_EVENT 0

/* Times are CLOCK_BOOTTIME. */
struct rubato_stretch {
	u64 since;
	u64 until; /* 0 while it is open */
	s32 cpu;
	u32 event; /* its id */
	u8 cause;
	u8 counted; /* all that is missing is among the lost events */
} __packed;

/*
 * RUBATO_ID_INCOMPLETE. Records with one cause and one `since` are about one stretch, which ends
 * at the latest `until` among them. One that ends where it began is withdrawn. Every restatement
 * starts with those that are open.
 *
 * RUBATO_ID_INCOMPLETE_SO_FAR is in every restatement, and spans all of a cause's stretches that
 * have an end. It stands in for records that were overwritten or lost.
 */
struct rubato_incomplete {
	u64 time;
	struct rubato_stretch stretch;
} __packed;

/* In any state. Gives one stretch that spans all of this cause. ENOENT: it has none. */
#define RUBATO_IOC_INCOMPLETE RUBATO_IOC(0x45)
struct rubato_incomplete_status {
	struct rubato_request request;
	u64 lost; /* out: the events that were counted */
	struct rubato_stretch all; /* in: the cause */
	u8 reserved[6];
};

/*
 * In any state. Only tracefs tells how many hits the trace's kprobes have missed. If the total has
 * risen, the time since the last such request is marked, and the caller is to count `rise` as lost.
 */
#define RUBATO_IOC_MISSED_KPROBES RUBATO_IOC(0x46)
struct rubato_missed_kprobes {
	struct rubato_request request;
	u64 total; /* in */
	u64 rise; /* out: 0 unless the trace was running */
};

#endif
