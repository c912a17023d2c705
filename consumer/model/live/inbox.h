/* SPDX-License-Identifier: MIT */
/*
 * A sink that stores nothing, and the feed that brings what it gets to a reader in the same
 * process. If the reader falls behind, appending waits, so the recorder counts what it must drop.
 */
#ifndef RUBATO_LIVE_INBOX_H
#define RUBATO_LIVE_INBOX_H

#include "consumer/format/sink.h"
#include "consumer/model/live/live.h"

struct inbox;

/*
 * A round ends at a line. `hurry` asks for one, from a thread that appends, when much is waiting.
 * NULL on failure, with errno set.
 */
struct inbox *inbox_new(void (*hurry)(void *context), void *context);
/* Once nothing uses its sink or its feed. Freeing either of those only says that it has left. */
void inbox_free(struct inbox *inbox);

struct sink *inbox_sink(struct inbox *inbox);
/* The first wait opens the trace. */
struct feed *inbox_feed(struct inbox *inbox);
/* Polls readable when the feed has something to take, which is nearly always a whole round. */
int inbox_descriptor(const struct inbox *inbox);

#endif
