/* SPDX-License-Identifier: MIT */
/*
 * Sending blocks down a pipe or socket. The kernel keeps only a pipe's short writes whole, so the
 * family takes turns under a lock. A thread never runs a signal handler while it holds the lock,
 * since that might log. It waits for its turn, and for room for a block's first bytes, without the
 * lock and with the program's own signal mask.
 */
#ifndef RUBATO_COMMON_LOG_STREAM_H
#define RUBATO_COMMON_LOG_STREAM_H

#include "common/log/store.h"

/* Sends the header. */
int log_stream_start(struct log_store *store);

int log_stream_append(struct log_store *store, struct log_parcel *parcel);

#endif
