/* SPDX-License-Identifier: MIT */
/*
 * Dynamic probes are defined in tracefs, in a group of their own, and recorded by the bridge. The
 * kernel refuses to remove one that is in use, so any that can be removed is a leftover. A lock on
 * the folder keeps a new one safe until it is enabled.
 */
#ifndef RUBATO_DAEMON_EVENTS_DYNAMIC_H
#define RUBATO_DAEMON_EVENTS_DYNAMIC_H

#include "daemon/events/catalog.h"

#define DYNAMIC_GROUP "rubato_probes"

/* Adds and selects the probe, but defines nothing yet. The pattern must outlive the event. */
int dynamic_select(struct catalog *catalog, const char *pattern, struct error *error);

/* Once the catalog's probes are enabled. */
void dynamic_unlock(struct catalog *catalog);

/* The hits that the kernel has had to drop so far, of the kprobes of the trace with this uuid. */
u64 dynamic_missed(const u8 uuid[RUBATO_UUID_SIZE]);

/* Removes every leftover, of any trace. Without `wait` it gives up if a trace is starting. */
void dynamic_sweep(bool wait);

#endif
