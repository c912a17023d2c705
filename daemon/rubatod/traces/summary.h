/* SPDX-License-Identifier: MIT */
/* What the daemon tells of its traces. Nothing here blocks. */
#ifndef RUBATO_TRACES_SUMMARY_H
#define RUBATO_TRACES_SUMMARY_H

#include "daemon/rubatod/traces/live.h"

/* The interface's types Trace and Problem. With no error, the latter is NULL. */
json_object *summary_trace(struct live *live);
json_object *summary_problem(const struct error *error);

/* One line on all traces, for the service manager. */
void summary_line(char *line, size_t size);

#endif
