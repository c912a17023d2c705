/* SPDX-License-Identifier: MIT */
/* Where top's scenes and findings come from: a trace that the daemon runs, or a recording. */
#ifndef RUBATO_TOP_SOURCE_H
#define RUBATO_TOP_SOURCE_H

#include <limits.h>

#include "consumer/analysis/watch/news.h"
#include "daemon/cli/read/own.h"

struct source_request {
	const char *name; /* of the trace to follow; or NULL, to look for a flight recorder */
	bool own; /* record, whether there is one or not */
	const struct option_strings *events; /* to record, besides those that top needs */
	u64 interval_ns;
	enum recorder_kind recorder;
	void (*notice)(const char *name, const char *text); /* as in struct own_request */
};

/* Starts zeroed, under CLEANUP(top_source). */
struct top_source {
	char *name; /* NULL if it records */
	bool is_flight_recorder;
	struct own *own;
	struct reading reading;
	u64 interval_ns;
	u64 round_ns;
	bool is_unread; /* the reading's round */
	bool is_new; /* its trace */
	struct watch watch;

	struct news news;
	bool has_stalls; /* since `judged` */
	u64 judged; /* findings have been looked for up to this time */
	u64 rest_until; /* and will not be again before this one */
};

int top_source_open(struct top_source *source, const struct source_request *request,
		    struct error *error);
/* Polls readable when top_source_next() would hardly wait, as it does if `is_unread`. */
int top_source_descriptor(const struct top_source *source);
/* Reads one round. Returns 1, with a scene if one is due or else NULL; or 0 at the end. */
int top_source_next(struct top_source *source, struct scene **scene, struct error *error);
int top_source_snapshot(struct top_source *source, char path[PATH_MAX], struct error *error);
/* Ends a recording, and returns its failure. */
int top_source_finish(struct top_source *source, struct error *error);
void cleanup_top_source(struct top_source *source);

#endif
