/* SPDX-License-Identifier: MIT */
/* Sends a running trace's packets to a follower. It closes and releases none of them. */
#ifndef RUBATO_TRACES_FEED_H
#define RUBATO_TRACES_FEED_H

#include "daemon/trace/trace.h"

/* What one follower takes. */
size_t feed_memory(const struct trace *trace);

/*
 * Returns when the trace has stopped, the follower has left, or the trace has more `rings` than the
 * follower was told of. The follower then calls again. Rounds are up to `round_ns` apart.
 */
void feed_run(struct trace *trace, size_t rings, u64 since_ns, u64 round_ns, int socket);

#endif
