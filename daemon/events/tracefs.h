/* SPDX-License-Identifier: MIT */
/* The kernel's descriptions of its events. Nothing in tracefs is ever changed. */
#ifndef RUBATO_DAEMON_EVENTS_TRACEFS_H
#define RUBATO_DAEMON_EVENTS_TRACEFS_H

#include <event-parse.h>

#include "consumer/base/cleanup.h"

/* Returns a descriptor of the folder "events", mounted or not, or a negative errno. */
int tracefs_open_events(void);

/* Parses an event's fields, but not how it is printed. `tep` owns the result. */
int tracefs_read_fields(int events, const char *group, const char *name, struct tep_handle *tep,
			struct tep_event **event);

DEFINE_CLEANUP(struct tep_handle *, tep_free)

#endif
