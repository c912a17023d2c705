/* SPDX-License-Identifier: MIT */
/* Finds several byte patterns at once, with the widest vector instructions that the CPU has. */
#ifndef RUBATO_SCAN_SCANNER_H
#define RUBATO_SCAN_SCANNER_H

#include "common/types.h"
#include "consumer/base/cleanup.h"

#define NEEDLES_MAX 256
#define NEEDLE_SIZE_MAX 4096

/* A string, or a little-endian integer of `size` bytes of which the bits in `mask` count. */
struct needle {
	const char *text; /* NULL for a value */
	u32 size;
	u64 value;
	u64 mask;
	bool aligned; /* only at addresses that are a multiple of the size */
};

enum scanner_engine {
	SCANNER_BEST,
	SCANNER_PORTABLE, /* the compiler's 16-byte vectors: SSE2, NEON or plain words */
	SCANNER_AVX2,
	SCANNER_AVX512,
	SCANNER_ENGINES
};

struct scanner;

/* Borrows the needles. -EOPNOTSUPP if the CPU lacks the engine. Threads may share a scanner. */
int scanner_new(const struct needle *needles, size_t count, enum scanner_engine engine,
		struct scanner **scanner);
void scanner_free(struct scanner *scanner);
DEFINE_CLEANUP(struct scanner *, scanner_free)

/* The most bytes that a match takes. */
size_t scanner_reach(const struct scanner *scanner);

struct haystack {
	const u8 *data;
	size_t size;
	size_t starts; /* matches start below this offset, and may run on to `size` */
	u64 address; /* of data[0] */
};

/* A result other than 0 ends the scan, and is returned. */
typedef int scanner_found(void *context, size_t offset, size_t needle);

/* Reports every match, overlapping ones too, by offset and then by needle. */
int scanner_scan(const struct scanner *scanner, const struct haystack *haystack,
		 scanner_found *found, void *context);

#endif
