/* SPDX-License-Identifier: MIT */
/* Turns rows of bytes into planes: all their first bytes, then all the second, and so on. */
#ifndef RUBATO_FLAT_PLANES_H
#define RUBATO_FLAT_PLANES_H

#include "common/types.h"

struct rows {
	const u8 *data;
	size_t length; /* of the data, all of which may be read */
	const u32 *offsets; /* in the data, ascending */
	size_t count;
	size_t size; /* of each */
};

/* Writes count * size bytes. */
void planes_split(const struct rows *rows, u8 *planes);

#endif
