/* SPDX-License-Identifier: MIT */
/*
 * The control socket. Each connection has a thread of its own, so a slow call or a slow client
 * holds up nobody else; limits on their number, size and time bound what they cost.
 */
#ifndef RUBATO_RUBATOD_SERVER_H
#define RUBATO_RUBATOD_SERVER_H

#include "consumer/base/error.h"

/* Returns the listening socket: the service manager's, or a new one. `path` may be NULL. */
int server_listen(const char *path, struct error *error);
/* Takes one connection. Never blocks. */
void server_accept(int listener);
/* Removes the socket, if we made it. */
void server_unlink(void);

#endif
