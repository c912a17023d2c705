/* SPDX-License-Identifier: MIT */
/* The COMMAND of `rubato record`. It is forked first, so that it inherits nothing of the trace. */
#ifndef RUBATO_RECORD_CHILD_H
#define RUBATO_RECORD_CHILD_H

#include <signal.h>

#include "common/log/gather.h"
#include "consumer/base/error.h"

/* As env(1) uses them. */
#define EXIT_OWN_FAILURE 125
#define EXIT_CANNOT_RUN 126
#define EXIT_NOT_FOUND 127

struct child {
	pid_t pid; /* 0 once it is reaped, or if there is none */
	int gate;
	int status; /* as a shell gives it */
	struct gather_key spans; /* as its environment has it */
};

/* It waits at the gate, and then runs with this signal mask and standard output. */
int child_fork(struct child *child, char **argv, const sigset_t *mask, int out,
	       struct error *error);
void child_release(struct child *child);
/* Ends one that was never released. */
void child_cancel(struct child *child);

void child_signal(const struct child *child, int number);
/* Does not wait. True if it has ended. */
bool child_reap(struct child *child);

#endif
