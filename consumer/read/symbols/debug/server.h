/* SPDX-License-Identifier: MIT */
/* The debuginfod servers that the user has named in DEBUGINFOD_URLS. Nothing else is ever asked. */
#ifndef RUBATO_DEBUG_SERVER_H
#define RUBATO_DEBUG_SERVER_H

#include "consumer/base/error.h"

struct server;

/* Always false without libdebuginfod. */
bool server_is_named(void);
/* It lasts as long as the process. `tell` is told of each download. */
int server_connect(void (*tell)(const char *text), struct server **server, struct error *error);
/* *path is the file in the cache, for the caller to free. It is left alone if no server has one. */
int server_fetch(struct server *server, const char *id, const char *name, char **path,
		 struct error *error);

#endif
