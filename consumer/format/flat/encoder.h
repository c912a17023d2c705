/* SPDX-License-Identifier: MIT */
/* Makes the blocks of one part. Any number of threads may use it at once. */
#ifndef RUBATO_FLAT_ENCODER_H
#define RUBATO_FLAT_ENCODER_H

#include "consumer/base/error.h"
#include "consumer/format/flat/block.h"

struct flat_encoder;

/* Starts zeroed, and is released also after a failure. */
struct flat_unit {
	struct flat_block *blocks;
	size_t count;
	u8 *bytes; /* if not NULL, the bodies lie here or in `compressed`; else in the caller's data */
	u8 *compressed;
};

void flat_unit_release(struct flat_unit *unit);
#define cleanup_flat_unit_release flat_unit_release

/* Fails in a build without zstd. */
int flat_check_compression(struct error *error);

/* With `part` 0 it begins a new one. Side files are numbered from `serial`. NULL: no memory. */
struct flat_encoder *flat_encoder_new(u64 part, u64 serial, bool compress);
void flat_encoder_free(struct flat_encoder *encoder);
u64 flat_encoder_part(const struct flat_encoder *encoder);

/* The unit has its own copy. Packets compress better once the schema has passed through here. */
int flat_encode_file(struct flat_encoder *encoder, const char *name, const void *data, size_t size,
		     struct flat_unit *unit);

/* The unit has its own copy only of an empty packet. */
int flat_encode_packet(struct flat_encoder *encoder, u64 offset,
		       const struct rubato_packet_header *packet, struct flat_unit *unit);

#endif
