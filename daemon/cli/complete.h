/* SPDX-License-Identifier: MIT */
#ifndef RUBATO_CLI_COMPLETE_H
#define RUBATO_CLI_COMPLETE_H

#include "daemon/base/command.h"

/*
 * For the shells' completion. Prints what the last of `words` may be, a line each, or one of
 * ":files",
 * ":events", ":traces" and ":command" for what the shell looks up itself.
 */
void complete(const struct command *const *commands, int count, char **words);

#endif
