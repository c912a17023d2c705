/* SPDX-License-Identifier: MIT */
/* For a client that only reads: puts what the daemon has sent in memory. */
#ifndef RUBATO_CONTROL_SHELVE_H
#define RUBATO_CONTROL_SHELVE_H

#include "consumer/read/trace/shelves.h"
#include "daemon/control/varlink.h"

/* The side files of a reply, which may be NULL. */
int shelve_files(json_object *files, struct shelves *shelves);
/* Those, and the packets that Fetch hands over. */
int shelve_snapshot(json_object *files, int packets, struct shelves *shelves, struct error *error);

#endif
