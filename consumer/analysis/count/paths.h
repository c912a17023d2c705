/* SPDX-License-Identifier: MIT */
/* The file that each syscall's entry, exit or span is about, from a model that sees every event. */
#ifndef RUBATO_COUNT_PATHS_H
#define RUBATO_COUNT_PATHS_H

#include "consumer/analysis/count/groups.h"

struct call_paths;

/* For a reader of `wide`: see selection_widen(). */
int call_paths_new(const struct rubato_trace *trace, const struct rubato_selection *wide,
		   bool grows, struct call_paths **paths);
void call_paths_free(struct call_paths *paths);
DEFINE_CLEANUP(struct call_paths *, call_paths_free)

/* Before each later round of a trace that grows. */
int call_paths_move(struct call_paths *paths, const struct rubato_trace *trace);
/* Takes every item, in order. */
int call_paths_feed(struct call_paths *paths, const struct rubato_item *item);
/* The file of the last item. */
void call_paths_put(struct call_paths *paths, struct outbuf *key);

/* At the trace's end, whose listing of descriptors may name more files. */
int call_paths_finish(struct call_paths *paths);
/* Names the groups' files by all that is known now. Every key that was put must be in there. */
int call_paths_settle(struct call_paths *paths, struct groups *groups);

#endif
