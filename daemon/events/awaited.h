/* SPDX-License-Identifier: MIT */
#ifndef RUBATO_DAEMON_EVENTS_AWAITED_H
#define RUBATO_DAEMON_EVENTS_AWAITED_H

#include "daemon/events/catalog.h"

/* Whether a pattern that matches nothing is about a module to come, rather than a mistake. */
bool awaited_pattern(const struct catalog *catalog, const char *pattern);

#endif
