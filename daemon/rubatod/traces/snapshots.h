/* SPDX-License-Identifier: MIT */
/* Snapshots that do not go to a trace's own output. They count against their user's shares. */
#ifndef RUBATO_TRACES_SNAPSHOTS_H
#define RUBATO_TRACES_SNAPSHOTS_H

#include "daemon/control/spool.h"
#include "daemon/rubatod/traces/live.h"

/*
 * Into that user's part of the state folder. In the trace's own output it would run the owner's
 * hook, and push out the owner's snapshots.
 */
int snapshots_store_for(struct live *live, struct folder_owner user, char path[PATH_MAX],
			struct error *error);

/* Into a new spool, which counts against the user until they close its descriptor. */
int snapshots_spool_for(struct live *live, uid_t uid, struct spool *spool, struct error *error);

#endif
