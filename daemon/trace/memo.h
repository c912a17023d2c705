/* SPDX-License-Identifier: MIT */
/* What a named trace leaves with its recorder, so that another process can carry it on. */
#ifndef RUBATO_TRACE_MEMO_H
#define RUBATO_TRACE_MEMO_H

#include "daemon/trace/state.h"

int memo_save_schema(struct trace *trace, struct error *error);
int memo_save(const struct trace *trace, struct error *error);

/* Fills in the trace's options, schema and the like. The caller frees the rings' memos. */
int memo_load(struct trace *trace, struct drain_memo **rings, struct retention_toll *removed,
	      struct error *error);

#endif
