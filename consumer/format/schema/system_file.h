/* SPDX-License-Identifier: MIT */
/* The side files that say what events do not: docs/format.md has their lines. */
#ifndef RUBATO_SCHEMA_SYSTEM_FILE_H
#define RUBATO_SCHEMA_SYSTEM_FILE_H

#define SYSTEM_START_PATH "rubato/system-start"
#define SYSTEM_END_PATH "rubato/system-end"
#define SYSTEM_HEADING "rubato-system"
#define SYSTEM_VERSION 1
#define SYSTEM_FILE_MAX (8 << 20)

#endif
