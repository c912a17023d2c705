/* SPDX-License-Identifier: MIT */
/* CRC-32C, the checksum of stored traces. */
#ifndef RUBATO_BASE_CRC_H
#define RUBATO_BASE_CRC_H

#include "common/types.h"

/* The checksum of the bytes that gave `sum`, followed by these. That of no bytes is 0. */
u32 crc32c_extend(u32 sum, const void *data, size_t size);

/* The same without the processor's instruction, as on one that has none. */
u32 crc32c_portable(u32 sum, const void *data, size_t size);

static inline u32 crc32c(const void *data, size_t size)
{
	return crc32c_extend(0, data, size);
}

/* If flipping one bit gives the data this checksum, it does so and returns true. */
bool crc32c_mend(void *data, size_t size, u32 sum);

#endif
