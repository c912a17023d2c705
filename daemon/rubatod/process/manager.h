/* SPDX-License-Identifier: MIT */
/* The service manager, if there is one. Without libsystemd there never is. */
#ifndef RUBATO_PROCESS_MANAGER_H
#define RUBATO_PROCESS_MANAGER_H

#include "consumer/base/error.h"

/*
 * Call this first, before any thread starts. Returns the listening socket that the manager passed
 * on, or -ENOENT if it passed none.
 */
int manager_socket(struct error *error);
/* Assignments as for sd_notify(3). */
void manager_notify(const char *format, ...) PRINTF_LIKE(1);
/* How often to send WATCHDOG=1, or -1 for never. */
int manager_watchdog_ms(void);

#endif
