/* SPDX-License-Identifier: MIT */
/*
 * The unwind rules of one program or library. The file may be anybody's, damaged or huge. It is read
 * once and never mapped, so it may change or go afterwards. A table is for one thread at a time.
 */
#ifndef RUBATO_UNWIND_TABLE_H
#define RUBATO_UNWIND_TABLE_H

#include "consumer/base/cleanup.h"
#include "consumer/read/unwind/rule.h"

/* A file whose unwind information is larger is taken to have none. */
#define UNWIND_SECTION_MAX (64 << 20)

struct unwind_table;

/* ENOEXEC: it is no ELF file. The descriptor stays the caller's. */
int unwind_table_read(int fd, struct unwind_table **table);
void unwind_table_free(struct unwind_table *table);
DEFINE_CLEANUP(struct unwind_table *, unwind_table_free)

/* For the code at this offset in the file. Never NULL, and valid as long as the table. */
const struct frame_rule *unwind_table_rule(struct unwind_table *table, u64 offset);

/* About how many bytes it takes. That grows with the rules that were asked for. */
size_t unwind_table_memory(const struct unwind_table *table);

#endif
