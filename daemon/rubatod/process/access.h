/* SPDX-License-Identifier: MIT */
/* Who is at the other end of a connection, as the kernel saw them when they connected. */
#ifndef RUBATO_PROCESS_ACCESS_H
#define RUBATO_PROCESS_ACCESS_H

#include <sys/socket.h>

#include "consumer/base/error.h"

#define NO_GROUP ((gid_t)-1)

/* Root, or whoever the daemon runs as: they gain nothing by asking it. */
bool access_is_root(uid_t uid);
/* Of the group `tracing`, or NO_GROUP. Looked up each time, since it may be added later. */
gid_t access_group(void);
/* Lets in root and the members of that group. */
int access_admit(int socket, const struct ucred *peer, struct error *error);

#endif
