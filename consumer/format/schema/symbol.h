/* SPDX-License-Identifier: MIT */
#ifndef RUBATO_SCHEMA_SYMBOL_H
#define RUBATO_SCHEMA_SYMBOL_H

#include "consumer/format/schema/schema.h"

/* The symbol with that value, or NULL. The table may be NULL. */
static inline const char *table_name_of(const struct schema_table *table, u64 value)
{
	for (u32 i = 0; table && i < table->count; i++)
		if (table->symbols[i].value == value)
			return table->symbols[i].name;
	return NULL;
}

#endif
