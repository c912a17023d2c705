/* SPDX-License-Identifier: MIT */
/* The symbols that were stripped from a file, wherever its distribution has put them. */
#ifndef RUBATO_ELF_SEPARATE_H
#define RUBATO_ELF_SEPARATE_H

#include "consumer/read/symbols/elf/file.h"

#define ELF_DEBUG_FOLDER "/usr/lib/debug"

/*
 * The debug file of the program at `path` under `root`, sought there and on the host; or else
 * what its .gnu_debugdata holds; or NULL. The root may be -1.
 */
struct elf_file *elf_find_separate(const struct elf_file *program, int root, const char *path);

#endif
