/* SPDX-License-Identifier: MIT */
#ifndef RUBATO_IMPORT_GROUPS_H
#define RUBATO_IMPORT_GROUPS_H

#define GROUP_UNKNOWN "unknown"

/* The group in which the kernel has the event of this name, or GROUP_UNKNOWN. */
const char *group_of_event(const char *name);

#endif
