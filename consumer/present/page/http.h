/* SPDX-License-Identifier: MIT */
/*
 * A viewer over HTTP, on the loopback alone. Other users can connect to that, and so can any site
 * that a browser has open. So each path begins with a secret, and the Host header must be the
 * loopback's. It only reads, and never takes a file's name from a request.
 */
#ifndef RUBATO_PAGE_HTTP_H
#define RUBATO_PAGE_HTTP_H

#include "consumer/present/page/viewer.h"

struct http;

/* With port 0 it takes a free one. It answers on threads of its own. */
int http_start(struct viewer *viewer, u16 port, struct http **server, struct error *error);
/* Waits for the answers in progress. */
void http_stop(struct http *server);
DEFINE_CLEANUP(struct http *, http_stop)

/* With the secret. */
const char *http_address(const struct http *server);

#endif
