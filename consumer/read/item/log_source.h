/* SPDX-License-Identifier: MIT */
/* An application's log as a source: it has a schema, and a lane in place of streams. */
#ifndef RUBATO_ITEM_LOG_SOURCE_H
#define RUBATO_ITEM_LOG_SOURCE_H

#include "consumer/read/item/lane.h"

bool log_source_detect(const char *path);

/* The same, with the id that tells it from every other log. */
bool log_source_identify(const char *path, u64 *id);

/* Reads the log through once, for its classes and counts. */
int trace_add_log(struct rubato_trace *trace, const char *path, struct error *error);

/* What a recorder has gathered from programs. Its marks are events of that recording. */
struct gathered_log {
	struct recording *recording;
	const char *name; /* of the trace */
	int fd; /* which is taken, also on failure */
	u64 expected; /* marks, with those that were lost */
	u64 overwritten; /* before those */
	u64 not_before; /* any that are earlier count as overwritten too */
};

/* For a finished trace. */
int trace_add_gathered(struct rubato_trace *trace, const struct gathered_log *gathered,
		       struct error *error);
void trace_drop_gathered(struct rubato_trace *trace, struct recording *recording);

/* Widens a finished trace's start and end to those of its logs. */
void trace_span_logs(struct rubato_trace *trace);

/* Whether it is a log of which `types` takes anything. That is by record_type.index; NULL takes all. */
bool log_source_is_selected(const struct source *source, const bool *types);

/* NULL if memory is short. */
struct lane *log_lane_new(const struct source *source);

enum log_news {
	LOG_NO_NEWS,
	LOG_MORE,
	LOG_NEW_CLASSES /* more, and the trace must be opened again to have their arguments */
};

/*
 * Following; returns an enum log_news. From now on the trace has one reader at a time, which gives
 * the messages that the last poll found: the first finds all.
 */
int trace_poll_logs(struct rubato_trace *trace);
/*
 * Takes over what was polled in the trace that this one replaces. -ESTALE, with nothing taken: a
 * log has been moved aside, and its last messages must first be read from `before`.
 */
int trace_inherit_logs(struct rubato_trace *trace, struct rubato_trace *before);

#endif
