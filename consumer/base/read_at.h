/* SPDX-License-Identifier: MIT */
/* pread() may give less than a file holds, and on 9p and FUSE it does. So stored files use this. */
#ifndef RUBATO_BASE_READ_AT_H
#define RUBATO_BASE_READ_AT_H

#include "common/types.h"

/* Returns how many bytes it read. If that is less than `size`, errno is why: 0 at the file's end. */
size_t read_at(int fd, void *buffer, size_t size, u64 offset);

#endif
