// SPDX-License-Identifier: MIT
#include "consumer/format/flat/planes.h"

#include <sys/param.h>

/* Without vector registers, the compiler's stand-ins are slower than a plain loop. */
#if defined(__SSE2__) || defined(__ARM_NEON)
#define TILE 16 /* rows, and bytes of each */

typedef u8 line __attribute__((__vector_size__(TILE)));

#ifdef __clang__
#define pick(a, b, ...) __builtin_shufflevector(a, b, __VA_ARGS__)
#else
#define pick(a, b, ...) __builtin_shuffle(a, b, (line){ __VA_ARGS__ })
#endif

/* A perfect shuffle of the tile's bytes. It rotates the 8 bits of each one's place left by one. */
static inline void riffle(line *to, const line *from)
{
#pragma GCC unroll 8
	for (size_t i = 0; i < TILE / 2; i++) {
		line a = from[i], b = from[i + TILE / 2];

		to[2 * i] = pick(a, b, 0, 16, 1, 17, 2, 18, 3, 19, 4, 20, 5, 21, 6, 22, 7, 23);
		to[2 * i + 1] = pick(a, b, 8, 24, 9, 25, 10, 26, 11, 27, 12, 28, 13, 29, 14, 30, 15,
				     31);
	}
}

/* Reads TILE bytes of each row, and writes `width` planes that are `stride` apart. */
static void split_tile(const u8 *data, const u32 *offsets, size_t width, u8 *to, size_t stride)
{
	line tile[TILE], other[TILE];

#pragma GCC unroll 16
	for (size_t i = 0; i < TILE; i++)
		memcpy(&tile[i], data + offsets[i], TILE);
	/* Four bits say the row, and four the column. */
	riffle(other, tile);
	riffle(tile, other);
	riffle(other, tile);
	riffle(tile, other);
	for (size_t i = 0; i < width; i++)
		memcpy(to + i * stride, &tile[i], TILE);
}

/* Returns how many rows it has done. */
static size_t split_tiles(struct rows rows, u8 *planes)
{
	size_t row = 0, reach = roundup(rows.size, TILE);

	for (; row + TILE <= rows.count && rows.offsets[row + TILE - 1] + reach <= rows.length;
	     row += TILE)
		for (size_t byte = 0; byte < rows.size; byte += TILE)
			split_tile(rows.data + byte, rows.offsets + row,
				   MIN(rows.size - byte, TILE), planes + byte * rows.count + row,
				   rows.count);
	return row;
}
#else
static size_t split_tiles(struct rows rows, u8 *planes)
{
	return 0;
}
#endif

void planes_split(const struct rows *given, u8 *planes)
{
	const struct rows rows = *given;

	for (size_t row = split_tiles(rows, planes); row < rows.count; row++) {
		const u8 *from = rows.data + rows.offsets[row];

		for (size_t byte = 0; byte < rows.size; byte++)
			planes[byte * rows.count + row] = from[byte];
	}
}
