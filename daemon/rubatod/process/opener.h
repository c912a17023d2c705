/* SPDX-License-Identifier: MIT */
/*
 * With kernel.perf_event_paranoid at 3, as on Debian, only CAP_SYS_ADMIN may open the perf events
 * that tell what programs map. The opener is a process that keeps that one capability so that the
 * daemon, its hooks and its commands need not. It is asked for a CPU, and answers with that event.
 */
#ifndef RUBATO_PROCESS_OPENER_H
#define RUBATO_PROCESS_OPENER_H

#include "consumer/base/error.h"

/*
 * If the environment has RUBATO_SHED_ADMIN, starts the opener and gives up CAP_SYS_ADMIN for
 * good. Call it before there are threads, since each has capabilities of its own.
 */
int opener_start(struct error *error);

#endif
