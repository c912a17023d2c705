/* SPDX-License-Identifier: MIT */
/* Reads through bytes that may be damaged. Past their end all is zero, and `overrun` is set. */
#ifndef RUBATO_UNWIND_BYTES_H
#define RUBATO_UNWIND_BYTES_H

#include "common/types.h"

struct bytes {
	const u8 *at;
	const u8 *end;
	bool overrun;
};

static inline void bytes_skip(struct bytes *bytes, u64 count)
{
	if (count > (size_t)(bytes->end - bytes->at)) {
		bytes->overrun = true;
		count = bytes->end - bytes->at;
	}
	bytes->at += count;
}

static inline u8 bytes_next(struct bytes *bytes)
{
	if (bytes->at < bytes->end)
		return *bytes->at++;
	bytes->overrun = true;
	return 0;
}

/* Seven bits to a byte, the lowest first. */
static inline u64 bytes_number(struct bytes *bytes)
{
	u64 number = 0;

	for (unsigned int shift = 0; shift < 64; shift += 7) {
		u8 byte = bytes_next(bytes);

		number |= (u64)(byte & 0x7f) << shift;
		if (!(byte & 0x80))
			return number;
	}
	bytes->overrun = true;
	return number;
}

#endif
