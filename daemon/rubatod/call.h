/* SPDX-License-Identifier: MIT */
/* From a Varlink call to its reply: finds the method, and checks the parameters for it. */
#ifndef RUBATO_RUBATOD_CALL_H
#define RUBATO_RUBATOD_CALL_H

#include <sys/socket.h>

#include "daemon/control/varlink.h"

#define CALL_PARAMETERS 4

struct call {
	struct ucred peer;
	json_object *in, *out;
	int descriptor; /* to send with `out`, or -1 */
	bool upgrade; /* the caller expects raw bytes after the reply */
	/* Set by a method that sends them. It runs even if the reply could not be sent. */
	void (*take_over)(struct call *call, int socket);
	void *context;
};

/* A table ends with an entry that has no name. */
struct method {
	const char *name;
	int (*run)(struct call *call, struct error *error);
	struct parameter {
		const char *name;
		json_type type;
		bool optional;
	} parameters[CALL_PARAMETERS];
};

/* Those of io.rubato.Control.varlink. */
extern const struct method control_methods[];

/* `call` comes with its peer and no descriptor, and goes back with what the method added. */
json_object *call_answer(json_object *message, struct call *call);

#endif
