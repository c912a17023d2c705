/* SPDX-License-Identifier: MIT */
/* The ordinary reader, over packets that are still arriving on a feed (channel.h). */
#ifndef RUBATO_PLUGIN_LIVE_H
#define RUBATO_PLUGIN_LIVE_H

#include "consumer/read/reader/reader.h"

/* An item of this kind says only that the trace has reached its time. */
#define LIVE_ITEM_LINE ((enum rubato_item_kind)0x100)

struct live;

/* `progress` is called for each message of the feed. */
struct live *live_new(int feed, void (*progress)(void));
void live_free(struct live *live);
DEFINE_CLEANUP(struct live *, live_free)

/*
 * Waits for the next recording, and returns 1, or 0 when the feed ends. The reader then waits
 * whenever it has to, and ends with the recording. It and the trace last until the next call.
 */
int live_next_reader(struct live *live, const struct rubato_selection *selection,
		     const struct rubato_trace **trace, struct rubato_reader **reader,
		     struct error *error);

#endif
