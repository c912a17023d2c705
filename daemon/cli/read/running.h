/* SPDX-License-Identifier: MIT */
/* Operands that are the names of traces which the daemon runs. A file of that name comes first. */
#ifndef RUBATO_READ_RUNNING_H
#define RUBATO_READ_RUNNING_H

#include "consumer/read/open/parts.h"

bool running_is_named(const char *operand);

/* As parts_list(). A name stands for all that its trace has recorded so far, and still has. */
int running_list_parts(char *const *operands, size_t count, struct parts *parts,
		       struct error *error);

#endif
