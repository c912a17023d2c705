/* SPDX-License-Identifier: MIT */
/* Pieces of CTF 1.8 metadata, for whoever writes some. */
#ifndef RUBATO_SCHEMA_TSDL_H
#define RUBATO_SCHEMA_TSDL_H

#include <stdio.h>

#include "consumer/format/schema/schema.h"

/* Declares u32, s32 and their like, which the fields need. */
void tsdl_print_integer_types(FILE *out);
void tsdl_print_environment(FILE *out, const struct schema_description *trace);
/* Prints nothing for a SCHEMA_COMM. */
void tsdl_print_field(FILE *out, const struct schema_field *field);

#endif
