/* SPDX-License-Identifier: MIT */
/*
 * Touching a mapped file raises SIGBUS if the file has been cut short, or if the disk has no room
 * for the page. The guard is a handler that takes those faults, and passes every other SIGBUS to
 * whatever the program had set.
 *
 * The kernel kills a thread that faults with the signal blocked, and a program may set a handler
 * of its own at any time. Neither can be seen without a system call, so writers arm the guard anew
 * as they go.
 */
#ifndef RUBATO_COMMON_LOG_GUARD_H
#define RUBATO_COMMON_LOG_GUARD_H

#include "common/types.h"

enum log_guard_state {
	LOG_GUARD_INTACT,
	LOG_GUARD_RESTORED, /* the program had blocked or taken the signal */
	LOG_GUARD_FAILED /* no mapping may be touched */
};

/*
 * Puts the handler in front and unblocks the signal in this thread. After that, a fault in the
 * thread's buffer replaces it with private memory and sets log_thread.faulted.
 */
enum log_guard_state log_guard_arm(void);

/* Only puts the handler in front, which is enough within a log_section. */
enum log_guard_state log_guard_install(void);

/* After either of those: calls `touch`, and returns false if a fault cut it short. */
bool log_guard_run(void (*touch)(void *), void *argument);

#endif
