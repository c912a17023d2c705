/* SPDX-License-Identifier: MIT */
/* The state folder, where a trace goes that names no output. */
#ifndef RUBATO_PROCESS_STATE_H
#define RUBATO_PROCESS_STATE_H

#include <limits.h>
#include <sys/types.h>

#include "consumer/base/error.h"

#define STATE_FOLDER "/var/lib/rubato"

/* An absolute path, which must last. Nothing is made until a trace needs it. */
void state_set_folder(const char *path);

/*
 * STATE/NAME for root, and STATE/user@UID/NAME for others, so that nobody's retention reaches
 * another's traces. Makes the folders above it, which are root's: no user can put a link there.
 */
int state_place(const char *name, uid_t uid, char path[PATH_MAX], struct error *error);
/* STATE/user@UID, for the caller to free. NULL if out of memory. */
char *state_user_folder(uid_t uid);

#endif
