/* SPDX-License-Identifier: MIT */
/* The kernel's descriptions of its events. */
#ifndef RUBATO_DAEMON_EVENTS_TRACEFS_H
#define RUBATO_DAEMON_EVENTS_TRACEFS_H

#include "consumer/format/kernel/format_file.h"

/* Returns a descriptor of the folder "events", mounted or not, or a negative errno. */
int tracefs_open_events(void);

/* Reads a whole file of the kernel's, whose size is not known. The caller frees *text. */
int tracefs_read(int folder, const char *path, char **text, size_t *size);
int tracefs_read_format(int events, const char *group, const char *name, char **text);

/* Parses an event's fields, but not how it is printed. `tep` owns the result. */
int tracefs_read_fields(int events, const char *group, const char *name, struct tep_handle *tep,
			struct tep_event **event);

#endif
