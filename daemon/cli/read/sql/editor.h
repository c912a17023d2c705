/* SPDX-License-Identifier: MIT */
/* Lines from a stream; on a terminal with a prompt and, if libedit is there, editing and history. */
#ifndef RUBATO_SQL_EDITOR_H
#define RUBATO_SQL_EDITOR_H

#include <stdbool.h>

#include "consumer/base/cleanup.h"

struct editor;

/* NULL if memory is short. */
struct editor *editor_new(FILE *input, bool prompts);
void editor_free(struct editor *editor);
DEFINE_CLEANUP(struct editor *, editor_free)

/* Returns the length of a line that is valid until the next call, or 0 at the end, or -EINTR. */
ssize_t editor_read(struct editor *editor, const char *prompt, const char **line);
/* The history is in memory only. */
void editor_remember(struct editor *editor, const char *text);

#endif
