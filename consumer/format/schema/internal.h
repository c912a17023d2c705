/* SPDX-License-Identifier: MIT */
/* What the stored forms of a schema need beyond schema.h. */
#ifndef RUBATO_SCHEMA_INTERNAL_H
#define RUBATO_SCHEMA_INTERNAL_H

#include "consumer/format/schema/schema.h"

#define SCHEMA_UUID_TEXT_SIZE 37
#define SCHEMA_DISPLAYS (SCHEMA_FLAGS + 1)

extern const char *const schema_display_names[SCHEMA_DISPLAYS];

struct schema *schema_new_empty(void);

/* Returns the schema's own table of that name, which is copied from this one if it is new. */
int schema_add_table(struct schema *schema, const struct schema_table *table,
		     const struct schema_table **own);
const struct schema_table *schema_table_by_name(const struct schema *schema, const char *name);
size_t schema_table_count(const struct schema *schema);
const struct schema_table *schema_table_at(const struct schema *schema, size_t index);

/* Whether json-c can hold this text in a bounded amount of memory. */
bool schema_json_fits(const char *text, size_t length);

void schema_uuid_format(const u8 *uuid, char text[SCHEMA_UUID_TEXT_SIZE]);

#endif
