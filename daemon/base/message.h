/* SPDX-License-Identifier: MIT */
/* Lines on standard error, after the program's name. Control characters are escaped. */
#ifndef RUBATO_BASE_MESSAGE_H
#define RUBATO_BASE_MESSAGE_H

#include <stdio.h>

#include "consumer/base/error.h"

#define MESSAGE_MAX 2048

/* With another prefix, or to another stream. */
void message_line(FILE *out, const char *prefix, const char *text);
void message(const char *format, ...) PRINTF_LIKE(1);
/* The cause, and on a second line the remedy. */
void message_error(const struct error *error);

/*
 * If standard error leads to the same place as this binary output, which may be "-", text would
 * damage it. Standard error is then discarded, also for children. Only message_error() gets through.
 */
void message_keep_out_of(const char *output);

#endif
