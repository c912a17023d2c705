/* SPDX-License-Identifier: MIT */
/* A trace that a command runs by itself, until COMMAND ends, its time is up or a signal comes. */
#ifndef RUBATO_RECORD_RECORDING_H
#define RUBATO_RECORD_RECORDING_H

#include "daemon/cli/record/child.h"
#include "daemon/trace/trace.h"

/* Starts zeroed. */
struct recording_run {
	struct trace *trace;
	struct child child;
	sigset_t signals; /* blocked, and waited for */
	bool timed_out; /* COMMAND was told to end because the time was up */
};

/* Before any thread is made. It blocks the signals, and forks COMMAND if `argv` has one. */
int recording_prepare(struct recording_run *recording, char **argv, int out, struct error *error);
/* For trace_start(). */
struct trace_setup recording_setup(const struct recording_run *recording,
				   const struct trace_options *options);
/*
 * Once the trace has started: lets COMMAND run, waits for the end, stops the trace and waits for
 * COMMAND. EINTR: the trace's threads are stuck in the output, and only exiting can end them.
 */
int recording_see_through(struct recording_run *recording, struct error *error);
/* COMMAND's, or 0 without one. */
int recording_exit_status(const struct recording_run *recording);

#endif
