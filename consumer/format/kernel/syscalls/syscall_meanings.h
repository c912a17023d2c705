/* SPDX-License-Identifier: MIT */
/* What a syscall's integers mean, which their C types do not tell. Calls are named as in unistd.h. */
#ifndef RUBATO_KERNEL_SYSCALL_MEANINGS_H
#define RUBATO_KERNEL_SYSCALL_MEANINGS_H

#include "consumer/format/schema/schema.h"

/* One of syscall_names.txt. NULL if the system's headers have none of its names. */
const struct schema_table *syscall_table(const char *name);
/* Has the field shown by that table, if there is one. */
void syscall_field_name_values(struct schema_field *field, const char *table);

/* Gives an integer argument its table, and its true type. `is_register`: it has no type yet. */
void syscall_field_mean(struct schema_field *field, const char *call, u32 argument,
			bool is_register);

/* Adds the tables for those arguments of the call whose meaning depends on another. */
int syscall_add_dependent_tables(struct schema *schema, const char *call);

#endif
