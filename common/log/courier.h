/* SPDX-License-Identifier: MIT */
/* A program's side of the sockets in gather.h. It keeps no descriptor, so none can be closed. */
#ifndef RUBATO_COMMON_LOG_COURIER_H
#define RUBATO_COMMON_LOG_COURIER_H

#include "common/log/gather.h"

/* Whether the environment names a recorder. */
bool log_courier_setup(void);

/*
 * Makes the calling thread a ring, and hands it over with the count in `lost`. On failure the event
 * at hand has been counted. -ECONNREFUSED: the recorder has gone.
 */
int log_courier_deliver(const char comm[16], u32 *lost, struct gather_ring **ring);
void log_courier_ring_bell(void);

#endif
