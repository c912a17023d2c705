/* SPDX-License-Identifier: MIT */
/* The thread that looks after one trace's output, so that nobody else has to wait for it. */
#ifndef RUBATO_TRACE_KEEPER_H
#define RUBATO_TRACE_KEEPER_H

#include "daemon/trace/state.h"

enum keeper_task {
	KEEPER_ROTATE,
	KEEPER_FLUSH,
	KEEPER_SNAPSHOT,
	KEEPER_END
};

int keeper_new(struct trace *trace, struct error *error);
int keeper_start(struct keeper *keeper, struct error *error);
/* Waits for the thread, and leaves the trace as it is. Alerts are safe until keeper_free(). */
void keeper_stop(struct keeper *keeper);
void keeper_free(struct keeper *keeper);

/* Makes it look at the output. */
void keeper_alert(void *keeper);
void keeper_hurry(struct keeper *keeper);

/* `path` may be NULL. */
int keeper_call(struct keeper *keeper, enum keeper_task task, u64 timeout_ns, char *path,
		struct error *error);

#endif
