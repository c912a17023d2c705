/* SPDX-License-Identifier: MIT */
/* The main thread: signals, new connections and the service manager. It never touches an output. */
#ifndef RUBATO_RUBATOD_LOOP_H
#define RUBATO_RUBATOD_LOOP_H

#include "consumer/base/error.h"

/* Returns when the daemon is to exit. Other threads may still be running. */
int loop_run(int listener, struct error *error);

#endif
