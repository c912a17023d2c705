/* SPDX-License-Identifier: MIT */
/* The code that each process has mapped, and for a while what it had. One thread at a time. */
#ifndef RUBATO_NAMES_MAPPINGS_H
#define RUBATO_NAMES_MAPPINGS_H

#include "consumer/read/symbols/symbols.h"

struct mappings;

/* NULL if memory is short. Later, what finds no room is left out, and its addresses get no name. */
struct mappings *mappings_new(void);
void mappings_free(struct mappings *mappings);

/* Copies it, with its object. */
void mappings_add(struct mappings *mappings, const struct symbol_mapping *mapping);
void mappings_fork(struct mappings *mappings, s32 parent, s32 child, u64 time);
/* At an exec or an exit. */
void mappings_end(struct mappings *mappings, s32 pid, u64 time);

/* Adds what /proc shows for one process, or for all. */
void mappings_read(struct mappings *mappings, s32 pid);
void mappings_read_all(struct mappings *mappings);

/* Gives those that have held the address at any time, valid until the next change. */
size_t mappings_find(const struct mappings *mappings, s32 pid, u64 address,
		     struct symbol_mapping *found, size_t capacity);

#endif
