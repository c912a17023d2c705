/* SPDX-License-Identifier: MIT */
/* Which function holds an address, by all that a file and its debug file list. */
#ifndef RUBATO_ELF_INDEX_H
#define RUBATO_ELF_INDEX_H

#include "consumer/read/symbols/elf/functions.h"

/* Of 16 bytes each. */
#define ELF_INDEX_MODEST (640 << 10)

struct elf_index;

/*
 * Both files must outlive it, and `debug` may be NULL. It holds `capacity` entries at once: of a
 * file with more, it reads the part from an address on whenever that is asked for.
 */
struct elf_index *elf_index_new(const struct elf_file *file, const struct elf_file *debug,
				size_t capacity);
void elf_index_free(struct elf_index *index);

/* Valid until the next call. */
struct elf_found {
	u64 address;
	u64 size;
	const char *name; /* or NULL */
	bool indirect;
};

bool elf_index_find(struct elf_index *index, u64 address, struct elf_found *found);

#endif
