/* SPDX-License-Identifier: MIT */
/* Finds the blocks of a flat file: from its stored index, or else by walking it. */
#ifndef RUBATO_FLAT_INDEX_H
#define RUBATO_FLAT_INDEX_H

#include "consumer/format/flat/block.h"

struct flat_entry {
	u64 position;
	struct flat_header header;
	u8 lead[FLAT_LEAD];
};

/* Starts zeroed but for the first two. The caller frees the entries, also after a failure. */
struct flat_index {
	/* Optional: the bytes from `start` up to `end` are of no use. */
	void (*skipped)(void *context, u64 start, u64 end, const char *why);
	void *context;
	struct flat_entry *entries; /* in no particular order */
	size_t count;
	u64 end; /* after a walk: of the last whole block */
};

/* EPROTONOSUPPORT: a later version wrote the file. */
int flat_index_load(struct flat_index *index, int fd);
/* The same without the stored index. The entries are in the file's order, and include its own. */
int flat_index_walk(struct flat_index *index, int fd);

/* Reads a stored body, checking only that its header is still there. EBADMSG if not. */
int flat_entry_read(int fd, const struct flat_entry *entry, void *body);

/* Whether a file starts as a flat one does. */
bool flat_has_magic(int fd);
/* Whether it was closed cleanly. */
bool flat_read_end(int fd, struct flat_end *end);

#endif
