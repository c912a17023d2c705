/* SPDX-License-Identifier: MIT */
/* The process's one log, which any thread may close or rotate while others use it. */
#ifndef RUBATO_COMMON_LOG_PROCESS_H
#define RUBATO_COMMON_LOG_PROCESS_H

#include "common/log/buffer.h"

/* Holds the newest part of the open log that can be had; false if there is no log. */
bool log_process_get(struct log_hold *hold);
void log_process_put(const struct log_hold *hold);

#endif
