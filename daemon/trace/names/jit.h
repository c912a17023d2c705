/* SPDX-License-Identifier: MIT */
/* The names of code that processes make at run time. Any thread may call these. */
#ifndef RUBATO_NAMES_JIT_H
#define RUBATO_NAMES_JIT_H

#include "daemon/trace/names/mappings.h"

struct jits;

/* It adds to the eventfd `wake` when jits_tend() is due sooner than it last said. */
struct jits *jits_new(int wake);
void jits_free(struct jits *jits);

/* A stack has passed through this mapping, so its process's map is to be followed. */
void jits_want(struct jits *jits, const struct mapping *mapping);
/* Reads the maps that are due, or all. Returns when it is next due, if ever. */
u64 jits_tend(struct jits *jits, bool all);

/* Adds each function that has held the address, with its time. Returns how many, or -ENOMEM. */
int jits_describe(struct jits *jits, const struct mapping *mapping, s32 pid, u64 address,
		  struct symbols *symbols);

#endif
