/* SPDX-License-Identifier: MIT */
/* Reads a trace on one thread, and meanwhile answers the page's questions on any other. */
#ifndef RUBATO_PAGE_VIEWER_H
#define RUBATO_PAGE_VIEWER_H

#include "consumer/analysis/make.h"

#define VIEWER_ROWS_MAX 20000 /* of a table */

struct viewer;

/* A trace as it was at one moment. */
struct opened {
	struct report_request request; /* without on_progress */
	bool grows;
	void (*close)(struct opened *opened);
};

/* It takes `opened`, also on failure, which is a lack of memory. */
struct viewer *viewer_new(struct opened *opened);
/* Once nothing asks any more. */
void viewer_free(struct viewer *viewer);
DEFINE_CLEANUP(struct viewer *, viewer_free)

/* Reads that trace. The page shows the timeline as it grows, and then the findings. */
int viewer_read(struct viewer *viewer, struct error *error);
/* Waits until some page is open. */
void viewer_await_page(struct viewer *viewer);
/* Reads a later state of it, and then shows that instead. It takes `opened`, also on failure. */
int viewer_move(struct viewer *viewer, struct opened *opened, struct error *error);
/* Tells the page that no later state will come. */
void viewer_stop_following(struct viewer *viewer);

struct question {
	const char *name; /* empty for the page itself */
	/* NULL if it has no such parameter. */
	const char *(*parameter)(void *context, const char *name);
	void *context;
};

/* -ENOENT if there is no such question, and -EINVAL if its parameters are wrong. */
int viewer_answer(struct viewer *viewer, const struct question *question, struct outbuf *output);

#endif
