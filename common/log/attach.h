/* SPDX-License-Identifier: MIT */
/* A store's hold on its file, which outlasts a rename and the closing of its descriptor. */
#ifndef RUBATO_COMMON_LOG_ATTACH_H
#define RUBATO_COMMON_LOG_ATTACH_H

#include "common/log/store.h"

/* Maps the header, and marks the file as live. -ENODEV if it cannot be mapped. */
int log_attach(struct log_store *store, int fd, const char *path);
void log_detach(struct log_store *store);

/* For an empty file: asks that overwriting it take no more room on the disk. */
void log_file_prefer_in_place(int fd);

/* Returns the descriptor, and opens the file again if the program closed it. -ESTALE: deleted. */
int log_file_descriptor(struct log_store *store, struct stat *status);

/* Whether a block of this part starts there. */
bool log_file_has_block(const struct log_part *part, int fd, u64 offset);

#endif
