/* SPDX-License-Identifier: MIT */
/* What the keeper does with the output. Each step can be tried again after it has failed. */
#ifndef RUBATO_TRACE_CHUNKS_H
#define RUBATO_TRACE_CHUNKS_H

#include "daemon/trace/state.h"

/* Brings every stream into the current chunk, stores what is waiting, and finishes older chunks. */
int chunks_settle(struct trace *trace, struct error *error);

/* Begins the next chunk; then settle. With `restart`, what is not yet stored goes there too. */
int chunks_advance(struct trace *trace, bool restart, struct error *error);
/* Stores all that has happened until now, also from sub-buffers that are not full. */
int chunks_flush(struct trace *trace, struct error *error);

/* Whether a whole snapshot fits without the reserve. Any but root's own wish has to. */
int chunks_check_room(struct trace *trace, struct error *error);
int chunks_snapshot(struct trace *trace, bool last, char path[PATH_MAX], struct error *error);

/* Once the trace has stopped. This one is final. */
int chunks_end(struct trace *trace, struct error *error);

#endif
