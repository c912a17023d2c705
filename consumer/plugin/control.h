/* SPDX-License-Identifier: MIT */
/* A receiver's socket for plug-ins: one request and one answer to a connection, for its owner. */
#ifndef RUBATO_PLUGIN_CONTROL_H
#define RUBATO_PLUGIN_CONTROL_H

#include "consumer/plugin/loader.h"

#define PLUGINS_MAX 32
#define PLUGIN_CONTROL_VERSION 1

enum plugin_verb {
	PLUGIN_LIST,
	PLUGIN_LOAD,
	PLUGIN_UNLOAD
};

struct plugin_request {
	u32 version;
	u32 verb;
	char spec[PLUGIN_SPEC_MAX];
};

struct plugin_answer {
	struct error error; /* its code is 0 on success */
	u32 count;
	struct plugin_state {
		char name[ADVICE_NAME_SIZE];
		u64 pid;
		u64 backlog; /* bytes */
		u64 missed; /* packets */
	} plugins[PLUGINS_MAX];
};

/* Returns a descriptor that does not block. It replaces a socket on which nobody listens. */
int plugin_control_listen(const char *path, struct error *error);
/* Returns the client's descriptor with its request, or a negative errno if there is none. */
int plugin_control_accept(int listener, struct plugin_request *request);
/* Closes the client, which may be -1. */
void plugin_control_answer(int client, const struct plugin_answer *answer);

int plugin_control_call(const char *path, enum plugin_verb verb, const char *spec,
			struct plugin_answer *answer, struct error *error);

#endif
