/* SPDX-License-Identifier: MIT */
/* The classes of the module's fast probes, as yet without ids. */
#ifndef RUBATO_DAEMON_EVENTS_PROBES_H
#define RUBATO_DAEMON_EVENTS_PROBES_H

#include "consumer/format/schema/schema.h"

extern const struct schema_class probe_classes[];
extern const size_t probe_count;

#endif
