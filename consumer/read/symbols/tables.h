/* SPDX-License-Identifier: MIT */
/* The inside of a struct symbols, for this folder alone. */
#ifndef RUBATO_SYMBOLS_TABLES_H
#define RUBATO_SYMBOLS_TABLES_H

#include "consumer/base/map.h"
#include "consumer/read/symbols/ranges.h"
#include "consumer/read/symbols/symbols.h"

#define HINT_COUNT 65536

struct known_object {
	struct symbol_object object;
	/* Those of the kernel and its modules are all in one table instead. */
	struct ranges symbols;
};

struct known_symbol {
	struct symbol symbol;
	u64 number;
	char *_Atomic shown; /* once it has been asked for */
	char name[];
};

struct known_mapping {
	struct symbol_mapping mapping;
	u64 reach; /* the furthest end of this one and those before it */
};

struct symbol_process {
	struct known_mapping *mappings; /* by start */
	size_t count;
	/* Covers all that found no room, from the earliest on. It has no object, and at first no size. */
	struct symbol_mapping dropped;
};

struct symbols {
	struct map objects;
	struct map processes; /* by pid */
	struct ranges kernel;
	bool incomplete; /* a text that it was read from was */
	/* What was last found, by a hash of the place. Symbols never overlap, so none goes stale. */
	const struct symbol *_Atomic *hints;
};

#endif
