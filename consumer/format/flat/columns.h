/* SPDX-License-Identifier: MIT */
/*
 * Rearranges records so that like bytes stand together, which more than halves what zstd makes of
 * them. Splitting needs the schema; joining does not.
 */
#ifndef RUBATO_FLAT_COLUMNS_H
#define RUBATO_FLAT_COLUMNS_H

#include "consumer/format/flat/block.h"
#include "consumer/format/schema/schema.h"

#define COLUMNS_SHAPES_MAX 1024
/* Enough for the columns of so many bytes of records. */
#define COLUMNS_ROOM(length) ((length) + (length) / 4 + 8 * COLUMNS_SHAPES_MAX + 4)

#define COLUMNS_RECORDS_MAX (FLAT_BLOCK_MAX / RUBATO_SHORT_HEADER)

struct columns_scratch {
	u16 shapes[COLUMNS_RECORDS_MAX]; /* of each record, in their order */
	u32 bodies[COLUMNS_RECORDS_MAX]; /* where each one's is, grouped by shape */
};

/*
 * Takes as many whole records as it can from the front of at most FLAT_BLOCK_MAX bytes, and returns
 * how many bytes they are: 0 if it understands none. *size gets the size of the columns.
 */
size_t columns_split(const struct schema *schema, const u8 *records, size_t length,
		     struct columns_scratch *scratch, u8 *columns, size_t *size);

/* EBADMSG unless they make exactly `length` bytes. */
int columns_join(const u8 *columns, size_t size, u8 *records, size_t length);

#endif
