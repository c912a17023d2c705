/* SPDX-License-Identifier: MIT */
/* The feed of a trace that the daemon runs. It outlasts a restart of the daemon. */
#ifndef RUBATO_CONTROL_WINDOW_H
#define RUBATO_CONTROL_WINDOW_H

#include "consumer/model/live/live.h"

/*
 * Waits for the first packets, which are the trace. It keeps `name`. Rounds may be `round_ns` apart,
 * or with 0, come as soon as they can.
 */
int window_open(const char *name, u64 since_ns, u64 round_ns, struct feed **feed,
		struct rubato_trace **trace, struct error *error);

/* Polls readable when a round is coming. It changes if the daemon restarts. */
int window_descriptor(const struct feed *feed);

#endif
