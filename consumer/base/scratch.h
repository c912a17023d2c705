/* SPDX-License-Identifier: MIT */
/* A temporary file with no name, for what may be too large for memory. */
#ifndef RUBATO_BASE_SCRATCH_H
#define RUBATO_BASE_SCRATCH_H

#include <stddef.h>

#include "consumer/base/error.h"

/* `what` names its contents in messages. Returns the descriptor. */
int scratch_open(const char *what, struct error *error);
/* For a library that wants files with names. The caller removes the folder, and frees *path. */
int scratch_make_folder(const char *what, char **path, struct error *error);
int scratch_append(int fd, const void *data, size_t size, const char *what, struct error *error);

#endif
