/* SPDX-License-Identifier: MIT */
/*
 * The BPF programs that there have been. The kernel names only those that are still loaded, and
 * gives the place of one to the next. Any thread may call these.
 */
#ifndef RUBATO_NAMES_KERNEL_CODE_H
#define RUBATO_NAMES_KERNEL_CODE_H

#include "consumer/read/symbols/symbols.h"

struct kernel_code;

struct kernel_code *kernel_code_new(void);
void kernel_code_free(struct kernel_code *code);

void kernel_code_add(struct kernel_code *code, u64 start, u64 size, const char *name);
bool kernel_code_holds(struct kernel_code *code, u64 address);
/* Adds the program at that address, unless one of another name has been in its place. */
int kernel_code_describe(struct kernel_code *code, u64 address, struct symbols *symbols);

#endif
