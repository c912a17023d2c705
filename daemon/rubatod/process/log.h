/* SPDX-License-Identifier: MIT */
/* Lines on standard error, from any thread. For the journal each starts with its priority. */
#ifndef RUBATO_PROCESS_LOG_H
#define RUBATO_PROCESS_LOG_H

#include <syslog.h>

#include "consumer/base/error.h"

void log_line(int priority, const char *format, ...) PRINTF_LIKE(2);
/* `subject`, such as a trace's name, may be NULL. */
void log_error(const char *subject, const struct error *error);

#endif
