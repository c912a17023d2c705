/* SPDX-License-Identifier: MIT */
/*
 * What debug files add to a trace while it is read. They are found by build id alone, and only where
 * the user has said. All of it is the process's, and lasts as long.
 */
#ifndef RUBATO_DEBUG_SOURCES_H
#define RUBATO_DEBUG_SOURCES_H

#include "consumer/base/error.h"
#include "consumer/read/symbols/symbols.h"

/*
 * Before reading. `tell` is given lines for the user, from any thread. Returns 1 if there is
 * anywhere to look, and 0 if not.
 */
int sources_start(char *const *folders, size_t count, void (*tell)(const char *text),
		  struct error *error);

/* For struct stack_naming. Any thread may call it. */
const struct source_place *sources_find(const struct symbol_mapping *mapping, u64 offset);

#endif
