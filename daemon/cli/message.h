/* SPDX-License-Identifier: MIT */
/* Lines on standard error, after the program's name. Control characters are escaped. */
#ifndef RUBATO_CLI_MESSAGE_H
#define RUBATO_CLI_MESSAGE_H

#include "consumer/base/error.h"

void message(const char *format, ...) PRINTF_LIKE(1);
/* The cause, and on a second line the remedy. */
void message_error(const struct error *error);

#endif
