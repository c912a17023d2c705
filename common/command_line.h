/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
#ifndef RUBATO_COMMON_COMMAND_LINE_H
#define RUBATO_COMMON_COMMAND_LINE_H

#include "common/payload.h"

/*
 * Writes up to RUBATO_ARGS_MAX bytes and a NUL, and returns their number. Each of the words ends in
 * a NUL, which for the last may lie just past `size`. `goes_on` says that there are more.
 */
u32 rubato_command_line(char *text, const char *words, size_t size, bool goes_on);

#endif
