/* SPDX-License-Identifier: MIT */
/* The kernel's symbols in a .dat file. They are read when the first address needs a name. */
#ifndef RUBATO_DAT_KALLSYMS_H
#define RUBATO_DAT_KALLSYMS_H

#include "consumer/read/import/dat/file.h"

struct kallsym {
	u64 start;
	const char *name;
	const char *module; /* or NULL */
	u32 size;
	bool is_used;
};

/* Starts zeroed but for the file. */
struct kallsyms {
	const struct dat_file *file;
	bool is_read;
	char *text;
	struct kallsym *items; /* the functions, by address */
	size_t count;
};

/* The function that holds the address, or NULL. From then on it counts as used. */
const struct kallsym *kallsyms_use(struct kallsyms *kallsyms, u64 address);
/* Gives the import those that are used. */
int kallsyms_store(const struct kallsyms *kallsyms);
void kallsyms_release(struct kallsyms *kallsyms);

#endif
