/* SPDX-License-Identifier: MIT */
/* The latest findings of a trace that is watched. They are a report's, on its newest seconds. */
#ifndef RUBATO_WATCH_NEWS_H
#define RUBATO_WATCH_NEWS_H

#include "consumer/analysis/watch/watch.h"

#define NEWS_MAX 20

struct news_item {
	u64 serial; /* from 1, in the order of their finding */
	u64 time;
	char *text;
	char *advice; /* or NULL */
	char *story; /* a later finding with the same takes its place */
	s32 victim; /* a tid, or -1, like the next */
	s32 culprit;
};

/* Starts zeroed, under CLEANUP(news). */
struct news {
	struct news_item items[NEWS_MAX]; /* the latest first */
	size_t count;
	u64 serials;
};

void cleanup_news(struct news *news);

/* Adds the findings between these times. `recent` is a trace of its own, which has them. */
int news_gather(struct news *news, const struct watch *watch, const struct rubato_trace *recent,
		u64 since, u64 until);

#endif
