/* SPDX-License-Identifier: MIT */
/* The sockets at which COMMAND's threads hand in their rings: see common/log/gather.h. */
#ifndef RUBATO_PROGRAMS_DOOR_H
#define RUBATO_PROGRAMS_DOOR_H

#include "common/log/gather.h"
#include "consumer/base/error.h"

struct door {
	struct gather_key key;
	int sockets[GATHER_WAYS]; /* -1 for a way that is not open */
};

/* What a thread has handed in. */
struct visitor {
	struct gather_hello hello; /* with the pid and tid that it has here; the tid may be 0 */
	struct gather_ring *ring; /* or NULL, and then why: */
	int failure;
};

void door_make_key(struct gather_key *key);

/* It needs closing after a failure too. */
int door_open(struct door *door, const struct gather_key *key, struct error *error);
void door_close(struct door *door);

/* Passes over bells and strangers, and does not wait. False once nobody is left. */
bool door_admit(struct door *door, struct visitor *visitor);

#endif
