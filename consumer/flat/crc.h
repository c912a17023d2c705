/* SPDX-License-Identifier: MIT */
#ifndef RUBATO_FLAT_CRC_H
#define RUBATO_FLAT_CRC_H

#include "common/types.h"

/* CRC-32C, by the processor's instruction if it has one. */
u32 crc32c(const void *data, size_t size);
/* What other processors use. */
u32 crc32c_portable(const void *data, size_t size);

#endif
