/* SPDX-License-Identifier: MIT */
/* Changing the file under a log that is being written, for the whole family. */
#ifndef RUBATO_COMMON_LOG_REPAIR_H
#define RUBATO_COMMON_LOG_REPAIR_H

#include "common/log/store.h"

/*
 * Within a section. Starts a truncated file anew, puts back a header, counts what a deleted file
 * held and, with `replace`, makes another; or waits for whoever is doing so. Returns -EAGAIN, or
 * else why there is nowhere to write.
 */
int log_repair(struct log_store *store, bool replace);

/* Does the part of rubato_log_rotate() that is in the file system. */
int log_rotate(struct log_store *store, const char *old_path);

#endif
