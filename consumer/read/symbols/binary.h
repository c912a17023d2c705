/* SPDX-License-Identifier: MIT */
/*
 * The functions of a program or library, by their offsets in its file. The file may be anybody's,
 * damaged, huge or changing: it is never mapped, and memory is bounded. A binary is for one thread.
 */
#ifndef RUBATO_SYMBOLS_BINARY_H
#define RUBATO_SYMBOLS_BINARY_H

#include "consumer/base/error.h"
#include "consumer/read/symbols/symbols.h"

struct binary_symbol {
	const char *name; /* still mangled; NULL for a function known only by its unwind range */
	u64 offset;
	u64 size;
	bool indirect; /* an IFUNC */
};

/* Where to seek a file's separate debug symbols. The host's root is searched too. */
struct binary_place {
	const char *path; /* of the file, under `root` */
	int root; /* a folder's descriptor, or -1 */
};

struct binary {
	int fd;
	/* libelf's handle, which reads whole sections: look at their sizes first. */
	struct Elf *elf;
	u64 entry;
	bool is_go;
	char build_id[BUILD_ID_SIZE]; /* empty if it has none */
};

/* `fd` is a regular file, open for reading. It stays the caller's, and so does `where`. */
int binary_read(int fd, const struct binary_place *where, struct binary **binary,
		struct error *error);
/* The same for a path on the host. Opens nothing but a regular file. */
int binary_open(const char *path, struct binary **binary, struct error *error);
void binary_close(struct binary *binary);
DEFINE_CLEANUP(struct binary *, binary_close)

/* Reads only the headers. ENODATA: the file has no build id. ENOEXEC: it is not ELF. */
int binary_build_id(int fd, char id[BUILD_ID_SIZE]);

/*
 * The function that holds this offset, or NULL. It is valid until the next call, and symbols_add()
 * takes it as it is. In a huge file, rising offsets are much faster than others.
 */
const struct binary_symbol *binary_find(struct binary *binary, u64 offset);

/*
 * Visits each function that has a name, in no order, and perhaps more than once. A size is 0 if the
 * file gives none. A name is valid during its visit only. The first visit that does not return 0
 * ends it, and gives the result.
 */
typedef int binary_visit(const struct binary_symbol *symbol, void *context);
int binary_for_each(struct binary *binary, binary_visit *visit, void *context);

#endif
