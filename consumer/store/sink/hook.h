/* SPDX-License-Identifier: MIT */
/* Runs the user's command on finished chunks: one at a time, in order, and holding nobody up. */
#ifndef RUBATO_SINK_HOOK_H
#define RUBATO_SINK_HOOK_H

#include "consumer/store/sink/folder.h"

struct hook;

/* Whether `command` is words, perhaps in quotes, and the first is a program. */
int hook_check(const char *command, struct error *error);

int hook_new(const char *command, const char *name, notice_fn *notice, struct hook **hook,
	     struct error *error);
void hook_submit(struct hook *hook, const char *path);
/* What was submitted still runs; without `wait`, after this returns. */
void hook_free(struct hook *hook, bool wait);

#endif
