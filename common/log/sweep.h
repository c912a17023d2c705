/* SPDX-License-Identifier: MIT */
/* Going through the buffers of other threads, which may be adding to them. */
#ifndef RUBATO_COMMON_LOG_SWEEP_H
#define RUBATO_COMMON_LOG_SWEEP_H

#include "common/log/store.h"

/* Sends on what a stream's buffers hold. In a file, gives their messages a checkpoint. */
int log_sweep(struct log_store *store);

/* How many messages of a stream's buffer no sweep has sent. */
u32 log_sweep_unsent(const struct rubato_log_block *block);

#endif
