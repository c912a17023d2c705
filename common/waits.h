/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/*
 * The part of /dev/rubato's interface that tells of long waits, with events that are there for
 * their stacks. abi.h has the conventions.
 */
#ifndef RUBATO_COMMON_WAITS_H
#define RUBATO_COMMON_WAITS_H

#include "common/abi.h"

#define RUBATO_FEATURE_WAITS (1ULL << 5)

/* What must be long, of a task's stretch off the CPU. Any one of those given is enough. */
#define RUBATO_WAITS_OFFCPU (1U << 0) /* all of it */
#define RUBATO_WAITS_BLOCKED (1U << 1) /* an uninterruptible sleep, up to the wake-up */
#define RUBATO_WAITS_RUNNABLE (1U << 2) /* the rest, or all of it if the task did not sleep */

#define RUBATO_LONG_WAIT_MAX 3600000000000ULL /* in nanoseconds */

/*
 * In state NEW, once, after each id has a filter that asks for stacks. An id of 0 leaves that event
 * out. The payloads are rubato_wait_stack and rubato_waker_stack. Both are written only about tasks
 * that are selected, and never about the owner of any trace.
 * EOPNOTSUPP: the waiter's stack takes a CPU that can interrupt itself.
 */
#define RUBATO_IOC_ENABLE_WAITS RUBATO_IOC(0x38)
struct rubato_enable_waits {
	struct rubato_request request;
	u64 long_ns;
	u32 waiter_id;
	u32 waker_id;
};

/*
 * In state RUNNING. Writes a waiter's event for each of the next few tasks that has waited long and
 * still does. It stops early if the queue of copies must be read first, or `room` is used up.
 * ENOENT: the trace has no such event. EBUSY: it is in another state.
 */
#define RUBATO_IOC_SWEEP_WAITS RUBATO_IOC(0x39)
struct rubato_sweep_waits {
	struct rubato_request request;
	s32 next; /* in and out: the tid to go on from. Start with 1; 0 is the end */
	u32 room; /* in and out: by how many bytes the rings may still move on for this */
};

#endif
