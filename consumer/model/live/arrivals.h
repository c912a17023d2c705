/* SPDX-License-Identifier: MIT */
/* The feed of a recording that is handed over piece by piece: side files, packets and lines. */
#ifndef RUBATO_LIVE_ARRIVALS_H
#define RUBATO_LIVE_ARRIVALS_H

#include "consumer/model/live/live.h"
#include "consumer/read/trace/shelves.h"

struct arrivals {
	struct feed feed;
	struct shelves *shelves;
	bool schema_grew;
	u64 line; /* all events before this time have come */
	u64 newest; /* the end of any packet of events */
	size_t waiting; /* bytes, since the last round */
};

/* `trace` is NULL until the first round has opened it. */
int arrivals_put_file(struct arrivals *arrivals, struct rubato_trace *trace, const char *name,
		      const char *data, size_t size);
/* One that is unsound is left out. The counts of the next make it a loss. */
int arrivals_put_packet(struct arrivals *arrivals, const void *packet, size_t size);

/* The start and the end of feed.wait(). */
void arrivals_drop_read(struct arrivals *arrivals);
int arrivals_make_round(struct arrivals *arrivals, struct rubato_trace *trace,
			struct rubato_trace **reopened, struct error *error);

#endif
