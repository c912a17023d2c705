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

/*
 * In state NEW, once, after the two ids have their rules. Both events have a rubato_wait_stack or
 * rubato_waker_stack, and are written only about tasks that are selected. An id of 0 leaves that
 * event out. EOPNOTSUPP: this machine cannot interrupt itself, which the waiter's stack takes.
 */
#define RUBATO_IOC_ENABLE_WAITS RUBATO_IOC(0x38)
struct rubato_enable_waits {
	struct rubato_request request;
	u64 long_ns;
	u32 waiter_id;
	u32 waker_id;
};

#endif
