/* SPDX-License-Identifier: MIT */
/* The kernel's symbols, read when the first is asked for. Any thread may call these. */
#ifndef RUBATO_FTRACE_KALLSYMS_H
#define RUBATO_FTRACE_KALLSYMS_H

#include "common/bridge.h"

struct kallsyms;

struct kallsyms *kallsyms_new(void);
void kallsyms_free(struct kallsyms *kallsyms);

/* As in "name+0x10/0x80 [module]", or ENOENT. */
int kallsyms_name(struct kallsyms *kallsyms, u64 address, char text[RUBATO_SYMBOL_TEXT_SIZE]);
/* Of the first function with that name, or 0. */
u64 kallsyms_address(struct kallsyms *kallsyms, const char *name);
/* A module has been loaded, so they are to be read again. It never waits. */
void kallsyms_forget(struct kallsyms *kallsyms);

#endif
