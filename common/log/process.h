/* SPDX-License-Identifier: MIT */
/* The process's one log, which any thread may close while others use it. */
#ifndef RUBATO_COMMON_LOG_PROCESS_H
#define RUBATO_COMMON_LOG_PROCESS_H

#include "common/log/store.h"

/*
 * Changes when the log is opened or closed and in the child of a fork, so one comparison tells a
 * thread whether its buffer is still its own.
 */
extern u64 *log_generation __attribute__((visibility("hidden")));

/* Returns the open log, or NULL, and its generation. Neither call waits for anyone. */
struct log_store *log_process_get(u64 *generation);
void log_process_put(struct log_store *store);

#endif
