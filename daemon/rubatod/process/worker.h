/* SPDX-License-Identifier: MIT */
/* Threads for whatever may block. They have small stacks, and may read under RCU. */
#ifndef RUBATO_PROCESS_WORKER_H
#define RUBATO_PROCESS_WORKER_H

#include <pthread.h>

/* With a NULL `thread` nobody waits for it. */
int worker_start(void (*work)(void *), void *argument, pthread_t *thread);
/* Works on all items at once, so that one that hangs holds up no other, and waits for them. */
void worker_each(void (*work)(void *), void *const *items, size_t count);

#endif
