/* SPDX-License-Identifier: MIT */
#ifndef RUBATO_DAEMON_EVENTS_BRIDGE_H
#define RUBATO_DAEMON_EVENTS_BRIDGE_H

#include "consumer/format/kernel/bridge_layout.h"
#include "daemon/events/catalog.h"
#include "daemon/events/constants.h"

/* Reads an event's layout from the constants' tracefs. `name` is "group:name" there. */
int bridge_read_layout(const struct catalog *catalog, const char *name, struct constants *constants,
		       struct bridge_layout **layout);

/* Adds the request to record it under the class with this id. `is_uretprobe`: the kernel's own. */
int bridge_request(struct catalog *catalog, const struct catalog_event *event, u32 id,
		   const struct bridge_layout *layout, bool is_uretprobe, struct error *error);

/* Whether the catalog can offer the bridge at all. If not, `error` says why. */
int bridge_check(const struct catalog *catalog, struct error *error);

/* Deselects the events of tracefs that the trace has already. Returns how many remain. */
int bridge_drop_enabled(struct catalog *catalog, const struct schema *schema, struct error *error);

/* Warns of the events that have a BPF program attached. */
void bridge_warn_of_doubts(struct catalog *catalog, const struct schema *schema);

#endif
