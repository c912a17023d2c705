/* SPDX-License-Identifier: MIT */
/* Calls to rubatod, at the socket that RUBATO_SOCKET names or the usual one. */
#ifndef RUBATO_CONTROL_CLIENT_H
#define RUBATO_CONTROL_CLIENT_H

#include "daemon/control/varlink.h"

struct client_reply {
	json_object *parameters;
	int descriptor; /* or -1 */
};

#define CLIENT_REPLY(name) CLEANUP(client_reply) struct client_reply name = { NULL, -1 }

static inline void cleanup_client_reply(struct client_reply *reply)
{
	json_object_put(TAKE(reply->parameters));
	cleanup_close(&reply->descriptor);
}

/*
 * Takes over `parameters`. That and `reply` may be NULL. The first call connects, and later ones
 * use the same connection. ENOTCONN: there is no daemon, or it went away. If the daemon answers with
 * an error, `reply` gets that error's parameters.
 */
int client_call(const char *method, json_object *parameters, struct client_reply *reply,
		struct error *error);
/* The same for a method that goes on in raw bytes. The connection is then the caller's. */
int client_upgrade(const char *method, json_object *parameters, struct client_reply *reply,
		   struct varlink *link, struct error *error);

/* From any thread, over a connection of its own. It gives up in time: rubatod may be the caller. */
int client_snapshot(const char *name, struct error *error);

#endif
