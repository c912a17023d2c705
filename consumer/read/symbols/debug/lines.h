/* SPDX-License-Identifier: MIT */
/* Source lines and inlined functions, from a file's DWARF. For one thread. */
#ifndef RUBATO_DEBUG_LINES_H
#define RUBATO_DEBUG_LINES_H

#include <elfutils/libdw.h>

#include "consumer/read/symbols/symbols.h"

#define LINES_PLACES_MAX 64

struct lines;

/* NULL if memory is short. It lasts as long as the process, and so must `dwarf`. */
struct lines *lines_new(Dwarf *dwarf);

/*
 * Returns how many places it has filled in, at least one. Their functions are still mangled, and
 * their files may be relative to *folder, which may be NULL.
 */
size_t lines_find(struct lines *lines, u64 address, struct source_place places[LINES_PLACES_MAX],
		  const char **folder);

#endif
