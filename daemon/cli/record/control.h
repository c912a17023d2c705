/* SPDX-License-Identifier: MIT */
/* What the commands that name a running trace share. */
#ifndef RUBATO_RECORD_CONTROL_H
#define RUBATO_RECORD_CONTROL_H

#include "daemon/control/client.h"

/* `name` is the operand, or NULL if there is none. */
int control_check_name(const char *name, struct error *error);
/* Calls a method whose only parameter is that name. */
int control_call(const char *method, const char *name, struct client_reply *reply,
		 struct error *error);
/* The same, and prints the path in its reply. */
int control_print_path(const char *method, const char *name, struct error *error);

#endif
