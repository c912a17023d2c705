/* SPDX-License-Identifier: MIT */
/* The functions of a program or library, by their offsets in its file. */
#ifndef RUBATO_SYMBOLS_BINARY_H
#define RUBATO_SYMBOLS_BINARY_H

#include "common/types.h"
#include "consumer/base/cleanup.h"
#include "consumer/base/error.h"

struct binary_symbol {
	const char *name;
	u64 offset;
	u64 size;
	bool indirect; /* an IFUNC */
};

struct binary {
	struct binary_symbol *symbols; /* by offset; of aliases, the plainest name first */
	size_t count;
	u64 entry;
	bool is_go;

	/* The file itself, and its separate debug symbols. */
	struct binary_file {
		int fd;
		struct Elf *elf;
	} files[2];
};

/* Opens nothing but a regular file, and with an `inode` only that one. */
int binary_open(const char *path, u64 inode, struct binary **binary, struct error *error);
void binary_close(struct binary *binary);
DEFINE_CLEANUP(struct binary *, binary_close)

/* The function that holds this offset, or NULL. */
const struct binary_symbol *binary_find(const struct binary *binary, u64 offset);

#endif
