/* SPDX-License-Identifier: MIT */
#ifndef RUBATO_BASE_KERNELFS_H
#define RUBATO_BASE_KERNELFS_H

#include <stdbool.h>
#include <stddef.h>

/*
 * Opens `name` for reading, in a file system of the kernel's that belongs at `place`. If it is not
 * mounted there, the descriptor holds a mount that nobody else sees. Fails with a negative errno.
 */
int kernelfs_open(const char *type, const char *place, const char *name);

/* The start of a short file, without its last newline. Returns false if it is unreadable or empty. */
bool kernelfs_read(int folder, const char *name, char *text, size_t size);

#endif
