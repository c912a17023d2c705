/* SPDX-License-Identifier: MIT */
/* A hash table that only grows. It numbers distinct strings of bytes from 0, as they come. */
#ifndef RUBATO_BASE_INTERN_H
#define RUBATO_BASE_INTERN_H

#include "common/types.h"

/* Stays where it is until the table is released. */
struct interned {
	const char *key; /* with a NUL after it */
	u32 size;
	u32 number;
	u64 hash;
	u64 value[]; /* the table's value_size bytes, zeroed at first */
};

/* Starts zeroed, but for value_size. */
struct intern {
	size_t value_size;
	struct interned **entries; /* by number */
	u32 count;
	u32 slot_count;
	struct interned **slots;
};

/* Finds or adds. NULL if memory is short. */
struct interned *intern_add(struct intern *table, const void *key, size_t size);
/* NULL if it is not there. */
struct interned *intern_find(const struct intern *table, const void *key, size_t size);
void intern_release(struct intern *table);

static inline void *intern_value(struct interned *entry)
{
	return entry ? entry->value : NULL;
}

static inline void cleanup_intern(struct intern *table)
{
	intern_release(table);
}

#endif
