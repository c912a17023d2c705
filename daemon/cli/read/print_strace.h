/* SPDX-License-Identifier: MIT */
#ifndef RUBATO_READ_PRINT_STRACE_H
#define RUBATO_READ_PRINT_STRACE_H

#include "daemon/cli/read/print_stretches.h"

/*
 * All of `print --format strace`, to the end of what is followed. The reading must have been opened
 * with `takes_all`. `printer` is one of text, for `output`.
 */
int print_strace(struct reading *reading, struct print_stretches *stretches,
		 struct printer *printer, struct outbuf *output, struct error *error);

#endif
