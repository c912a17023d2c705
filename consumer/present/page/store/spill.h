/* SPDX-License-Identifier: MIT */
/* Bytes that are only added to: in memory while they are few, and then in a file with no name. */
#ifndef RUBATO_STORE_SPILL_H
#define RUBATO_STORE_SPILL_H

#include "consumer/base/text/outbuf.h"

struct spill {
	int fd; /* or -1 */
	int failure; /* the first negative errno */
	u64 stored; /* in the file */
	struct outbuf tail; /* the rest */
};

#define SPILL_INIT ((struct spill){ .fd = -1, .tail.fd = -1 })

/* Where the files go. */
const char *spill_folder(void);

/* Returns their offset. */
u64 spill_append(struct spill *spill, const void *bytes, size_t size);
/* Returns false on failure, which it keeps. */
bool spill_read(struct spill *spill, u64 offset, void *bytes, size_t size);
void spill_release(struct spill *spill);

static inline u64 spill_size(const struct spill *spill)
{
	return spill->stored + spill->tail.length;
}

#endif
