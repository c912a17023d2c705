/* SPDX-License-Identifier: MIT */
#ifndef RUBATO_BASE_KERNELFS_H
#define RUBATO_BASE_KERNELFS_H

/*
 * Opens `name` for reading, in a file system of the kernel's that belongs at `place`. If it is not
 * mounted there, the descriptor holds a mount that nobody else sees. Fails with a negative errno.
 */
int kernelfs_open(const char *type, const char *place, const char *name);

#endif
