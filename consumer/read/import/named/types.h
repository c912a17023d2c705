/* SPDX-License-Identifier: MIT */
/* The types that the kernel's fields have in Rubato's own traces. */
#ifndef RUBATO_IMPORT_TYPES_H
#define RUBATO_IMPORT_TYPES_H

#include "consumer/format/schema/schema.h"

/*
 * Changes a plain integer or string of the event "group:name" into what it is known to be. An
 * integer becomes a string if it is the address of a syscall's path.
 */
void type_refine(const char *event, u32 place, struct schema_field *field);

/* Whether these fields include all that the model takes for granted in such an event. */
bool types_suffice(const struct schema_class *class);

#endif
