/* SPDX-License-Identifier: MIT */
/* What a trace records: its events from the start, those that modules bring, and their symbols. */
#ifndef RUBATO_TRACE_EVENTS_H
#define RUBATO_TRACE_EVENTS_H

#include "daemon/trace/state.h"

/* The first needs only the rules; the second, the trace in state NEW. It makes the schema. */
int events_resolve(struct trace *trace, struct error *error);
int events_enable(struct trace *trace, struct error *error);
/* In place of both, for a trace that was taken over. */
int events_resume(struct trace *trace, struct error *error);

/* Once there is a keeper. */
int events_start_naming(struct trace *trace, struct error *error);

/* The rest are the keeper's. After RECORDER_NEW_MODULE: */
void events_follow_modules(struct trace *trace);
/* Once the trace has stopped, and before its streams are closed. */
void events_finish(struct trace *trace);

#endif
