/* SPDX-License-Identifier: MIT */
/* Which traces should run: those left in the module, and those configured. All of this may block. */
#ifndef RUBATO_TRACES_ROSTER_H
#define RUBATO_TRACES_ROSTER_H

#include "consumer/base/error.h"

/* An absolute path, which must last. */
void roster_set_config(const char *path);

/*
 * Takes over what an earlier daemon left, and makes the configured traces match the files. If a
 * file is bad no running trace is touched, though the first time those of good files are started.
 */
int roster_load(struct error *error);
/* Instead: starts the configured traces without their outputs. The process then just exits. */
int roster_start_early(struct error *error);
/* The first fault that the last load found in the files. Never blocks. */
void roster_config_fault(struct error *fault);

/* Before the daemon exits. The first ends every trace; the second only stores what they hold. */
void roster_stop_all(void);
void roster_hand_over(void);

#endif
