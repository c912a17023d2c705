/* SPDX-License-Identifier: MIT */
/*
 * Logs by name. Whoever writes a log holds a lock on it, and no file with that lock is replaced or
 * taken for a new log, whatever it is called and however empty it looks.
 *
 * All but the first of these are safe in a signal handler. Paths have room for PATH_MAX bytes.
 */
#ifndef RUBATO_COMMON_LOG_PATH_H
#define RUBATO_COMMON_LOG_PATH_H

#include "common/log/system.h"

enum log_if_taken {
	LOG_MOVE_ASIDE, /* to PATH.old */
	LOG_STEP_ASIDE /* take PATH.old.N instead, and change the path to that */
};

/* Makes the path absolute, with no links. The file is created if need be. */
int log_path_resolve(const char *path, char *real);

/* Returns the descriptor of an empty file, which is marked as live. */
int log_path_create(char *path, enum log_if_taken if_taken);

/* For an absolute path. */
int log_path_identify_folder(const char *path, struct log_identity *identity);

/* Opens the path, if it still names this file. */
int log_path_open(const char *path, const struct log_identity *identity);

/* Opens the file anew for reading and writing, with no locks. `path` may be empty. */
int log_path_reopen(int fd, const char *path);

/* The name that the file has now, or an empty one. */
void log_path_of_descriptor(int fd, char *path);

/* Opens the file behind a mapping, wherever it has been moved. -ESTALE if it was deleted. */
int log_path_open_mapped(const void *start, size_t size, const struct log_identity *identity);

/* The mark lasts while this open file is referred to by any descriptor or mapping. */
void log_mark_live(int fd);
bool log_is_live(int fd);

/* As rename(), but -EBUSY if `to` is a live log. */
int log_path_rename(const char *from, const char *to);

#endif
