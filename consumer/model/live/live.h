/* SPDX-License-Identifier: MIT */
/*
 * Reading a trace that grows, in rounds. A feed brings the packets: from files, from the daemon or
 * from a receiver. Each round has a reader of its own, which gives only what no earlier one gave,
 * and ends the spans that they left open.
 */
#ifndef RUBATO_LIVE_LIVE_H
#define RUBATO_LIVE_LIVE_H

#include "consumer/read/reader/reader.h"

#define FEED_NO_REACH UINT64_MAX

struct feed {
	/*
	 * Waits until there is more. It then has the trace's index made anew, or puts another trace
	 * in *reopened. The first call need not wait.
	 */
	int (*wait)(struct feed *feed, struct rubato_trace *trace, struct rubato_trace **reopened,
		    struct error *error);
	void (*free)(struct feed *feed);
	u64 reach; /* every CPU's events are there up to this time, if the feed can tell */
	u64 keep_ns; /* a feed in memory holds on to what was read for so long; it starts as 0 */
	bool final; /* there will be no more */
	bool doubted; /* the reader holds packets back, and asks for another look at once */
};

/* Follows files that somebody writes. Make it before opening them. It keeps `paths`. */
struct feed *feed_of_files(const char *const *paths, size_t count);

struct live;

/* It takes the feed and keeps the selection, unless memory is short and it gives NULL. */
struct live *live_new(struct feed *feed, const struct rubato_selection *selection);
void live_free(struct live *live);
DEFINE_CLEANUP(struct live *, live_free)

struct feed *live_feed(const struct live *live);

/* What ended before this time need not be kept. */
static inline u64 feed_horizon(const struct feed *feed)
{
	return feed->reach > feed->keep_ns ? feed->reach - feed->keep_ns : 0;
}

enum live_round {
	LIVE_END,
	LIVE_MORE,
	LIVE_REOPENED /* the trace is a new object, and so are its classes */
};

/*
 * Waits for the next round, and returns a live_round. It replaces the reader, and perhaps the
 * trace. Both are the caller's to free, and the last reader must have been read to its end.
 */
int live_next(struct live *live, struct rubato_trace **trace, struct rubato_reader **reader,
	      struct error *error);

/* The time up to which the events of this round are all there, as far as the feed can tell. */
u64 live_reach(const struct live *live, const struct rubato_trace *trace);

#endif
