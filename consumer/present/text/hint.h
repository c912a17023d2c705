/* SPDX-License-Identifier: MIT */
/* Integers as the schema says that a person wants to see them. */
#ifndef RUBATO_TEXT_HINT_H
#define RUBATO_TEXT_HINT_H

#include "consumer/format/schema/schema.h"

/* The most that put_hinted() writes for this field. */
size_t hint_size(const struct schema_field *field);
char *put_hinted(char *to, const struct schema_field *field, u64 value);

#endif
