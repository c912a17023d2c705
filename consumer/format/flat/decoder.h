/* SPDX-License-Identifier: MIT */
/* Takes units out of bytes as they arrive. It trusts none of them. */
#ifndef RUBATO_FLAT_DECODER_H
#define RUBATO_FLAT_DECODER_H

#include "consumer/format/flat/block.h"

/* Starts zeroed but for the first. */
struct flat_decoder {
	u32 limit; /* of a unit's size */
	u64 blocks; /* taken so far */
	struct flat_header unit; /* of the unit's first block */
	u32 done; /* of an unfinished unit; else 0 */
	u8 *data;
	size_t capacity;
	size_t start;
	size_t end;
	u8 input[sizeof(struct flat_header) + FLAT_BLOCK_MAX];
};

/* Forgets all that has arrived, and frees its memory. It can be used again. */
void flat_decoder_reset(struct flat_decoder *decoder);

/* Where more bytes go, once flat_decoder_next() has returned 0. Then add their number to `end`. */
u8 *flat_decoder_room(struct flat_decoder *decoder, size_t *size);

/*
 * Returns 1 with a unit, whose size is its header's `total` and which lasts until the next call,
 * or 0 if it needs more bytes. After EBADMSG it has passed over the damage, and can go on.
 */
int flat_decoder_next(struct flat_decoder *decoder, struct flat_block *unit);

static inline bool flat_decoder_is_torn(const struct flat_decoder *decoder)
{
	return decoder->done || decoder->start < decoder->end;
}

#endif
