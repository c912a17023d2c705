/* SPDX-License-Identifier: MIT */
#ifndef RUBATO_TRACE_SYSTEM_SOCKETS_H
#define RUBATO_TRACE_SYSTEM_SOCKETS_H

#include <stdio.h>

/* A line for each socket in the network namespace of the process whose folder in /proc that is. */
void system_put_sockets(int process, FILE *out);

#endif
