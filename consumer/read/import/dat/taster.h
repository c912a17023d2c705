/* SPDX-License-Identifier: MIT */
/*
 * libtraceevent can crash or hang on a damaged format. A taster is a copy of this process that tries
 * each one first, and is replaced after a bad one.
 */
#ifndef RUBATO_DAT_TASTER_H
#define RUBATO_DAT_TASTER_H

#include <sys/types.h>

#include "common/types.h"

/* Starts zeroed but for the first two. */
struct taster {
	/* Runs in the copy, and must write to no file. Returns whether the dish is good. */
	bool (*taste)(void *context, u32 dish);
	void *context;
	pid_t pid;
	int socket;
};

/* Also true if no process can be started. */
bool taster_approves(struct taster *taster, u32 dish);
void taster_dismiss(struct taster *taster);

#endif
