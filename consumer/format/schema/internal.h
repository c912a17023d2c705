/* SPDX-License-Identifier: MIT */
/* What the stored forms of a schema need beyond schema.h. */
#ifndef RUBATO_SCHEMA_INTERNAL_H
#define RUBATO_SCHEMA_INTERNAL_H

#include "consumer/format/schema/schema.h"

#define SCHEMA_UUID_TEXT_SIZE 37
#define SCHEMA_DISPLAYS (SCHEMA_SOCKADDR + 1)

extern const char *const schema_display_names[SCHEMA_DISPLAYS];

struct schema *schema_new_empty(void);

size_t schema_table_count(const struct schema *schema);
const struct schema_table *schema_table_at(const struct schema *schema, size_t index);

/* Whether json-c can hold this text in a bounded amount of memory. */
bool schema_json_fits(const char *text, size_t length);

void schema_uuid_format(const u8 *uuid, char text[SCHEMA_UUID_TEXT_SIZE]);

#endif
