/* SPDX-License-Identifier: MIT */
/* The side files that name addresses: docs/format.md has their lines. */
#ifndef RUBATO_SCHEMA_SYMBOLS_FILE_H
#define RUBATO_SCHEMA_SYMBOLS_FILE_H

#include "common/types.h"

#define SYMBOLS_PATH "rubato/symbols"
#define SYMBOLS_SIZE_MAX (64 << 20)
/* With a time after it: mappings that have been moved out of the first. It is written once. */
#define MAPPINGS_PREFIX "rubato/mappings-"

static inline bool is_mappings_file(const char *path)
{
	return !strncmp(path, MAPPINGS_PREFIX, strlen(MAPPINGS_PREFIX));
}

static inline bool is_symbols_file(const char *path)
{
	return !strcmp(path, SYMBOLS_PATH) || is_mappings_file(path);
}

#endif
