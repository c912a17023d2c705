/* SPDX-License-Identifier: MIT */
#ifndef RUBATO_ELF_BUILD_ID_H
#define RUBATO_ELF_BUILD_ID_H

#include "common/types.h"

#define BUILD_ID_SIZE 129 /* in lower-case hexadecimal, with a NUL */

/* Returns false if no build id has that size. */
static inline bool build_id_format(char id[BUILD_ID_SIZE], const u8 *bytes, size_t size)
{
	if (size < 2 || size > BUILD_ID_SIZE / 2)
		return false;
	for (size_t i = 0; i < size; i++) {
		*id++ = "0123456789abcdef"[bytes[i] >> 4];
		*id++ = "0123456789abcdef"[bytes[i] & 15];
	}
	*id = '\0';
	return true;
}

#endif
