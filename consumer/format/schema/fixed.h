/* SPDX-License-Identifier: MIT */
/* The classes of the ids that packet.h fixes. */
#ifndef RUBATO_SCHEMA_FIXED_H
#define RUBATO_SCHEMA_FIXED_H

#include "consumer/format/schema/schema.h"

extern const struct schema_class schema_fixed_classes[];
extern const size_t schema_fixed_count;

/* The first of them that the schema lacks or lays out differently, or NULL. */
const struct schema_class *schema_fixed_mismatch(const struct schema *schema);

#endif
