/* SPDX-License-Identifier: MIT */
/*
 * A command's own recording, which it reads as it goes and which is stored nowhere. It lasts until
 * COMMAND ends, its duration passes, SIGINT, SIGTERM or SIGHUP comes, or it is closed. From its
 * opening on, those signals and SIGPIPE are blocked.
 */
#ifndef RUBATO_READ_OWN_H
#define RUBATO_READ_OWN_H

#include "daemon/cli/read/reading.h"
#include "daemon/trace/options.h"

struct own;

struct own_request {
	const struct trace_options *record; /* `flush_ns` is the longest time between rounds */
	const struct reading_options *select;
	char **command; /* ends with NULL, which may be all; or NULL */
	int command_output; /* its standard output */
	void (*notice)(const char *name, const char *text); /* from any thread; NULL for stderr */
};

/*
 * In place of follow_open(), and before any thread is made. The reader is that of the first round,
 * and follow_wait() gives the others. Close the reading before *own is freed, also after a failure.
 */
int own_open(const struct own_request *request, struct reading *reading, struct own **own,
	     struct error *error);
/* Lets COMMAND run, and starts to watch for the end. Call it before follow_wait(). */
int own_begin(struct own *own, struct error *error);
/* Polls readable when follow_wait() would hardly wait. */
int own_descriptor(const struct own *own);
/* Ends it, if it has not ended, and the reading of it. Returns COMMAND's exit status, or 0. */
int own_finish(struct own *own, struct error *error);
void own_free(struct own *own);
DEFINE_CLEANUP(struct own *, own_free)

#endif
