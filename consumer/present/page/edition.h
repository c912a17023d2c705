/* SPDX-License-Identifier: MIT */
/* What viewer.c makes and questions.c reads. */
#ifndef RUBATO_PAGE_EDITION_H
#define RUBATO_PAGE_EDITION_H

#include <pthread.h>

#include "consumer/present/page/gather/timeline.h"
#include "consumer/present/page/viewer.h"

/* All that is known of one state of the trace. */
struct edition {
	unsigned int users;
	struct opened *opened;
	struct timeline *timeline;
	struct report *report; /* or NULL until it is made */
};

struct viewer {
	u64 origin; /* of all editions */
	pthread_mutex_t reporting; /* one report on a range at a time, since each takes memory */

	/* The reader would take the lock straight back, so whoever waits for it holds this. */
	pthread_mutex_t turn;
	pthread_mutex_t lock; /* for the rest, and for the edition's users, timeline and report */
	pthread_cond_t asked;
	bool was_asked;
	bool follows;
	struct edition *edition;
	u64 stamp; /* moves when the outline changes */
	const char *work; /* or NULL */
	u64 done;
	u64 all;
};

void viewer_lock(struct viewer *viewer);

static inline void viewer_unlock(struct viewer *viewer)
{
	pthread_mutex_unlock(&viewer->lock);
}

/* With the lock held. */
void edition_drop(struct edition *edition);

#endif
