// SPDX-License-Identifier: MIT
#include "consumer/flat/crc.h"

#include <pthread.h>

#define POLYNOMIAL 0x82f63b78U /* Castagnoli's, reflected */

/* tables[n] is the effect of a byte that n more bytes follow. */
static u32 tables[sizeof(u64)][256];

static void fill_tables(void)
{
	for (u32 byte = 0; byte < 256; byte++) {
		u32 sum = byte;

		for (size_t n = 0; n < sizeof(u64); n++) {
			for (int bit = 0; bit < 8; bit++)
				sum = sum >> 1 ^ (sum & 1 ? POLYNOMIAL : 0);
			tables[n][byte] = sum;
		}
	}
}

static inline u64 load(const u8 *at)
{
	u64 word;

	memcpy(&word, at, sizeof(word));
	return word;
}

u32 crc32c_portable(const void *data, size_t size)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;
	const u8 *at = data;
	u32 sum = ~0U;

	pthread_once(&once, fill_tables);
	for (; size >= sizeof(u64); size -= sizeof(u64), at += sizeof(u64)) {
		u64 word = load(at) ^ sum;

		sum = 0;
#pragma GCC unroll 8
		for (size_t n = 0; n < sizeof(u64); n++)
			sum ^= tables[sizeof(u64) - 1 - n][(u8)(word >> 8 * n)];
	}
	for (; size; size--)
		sum = sum >> 8 ^ tables[0][(u8)sum ^ *at++];
	return ~sum;
}

#ifdef __x86_64__
static __attribute__((__target__("sse4.2"))) u32 crc32c_x86(const u8 *at, size_t size)
{
	const u8 *end = at + size;
	u64 sum = ~0U;

#pragma GCC unroll 16
	for (size_t words = size / sizeof(u64); words; words--, at += sizeof(u64))
		sum = __builtin_ia32_crc32di(sum, load(at));
	while (at < end)
		sum = __builtin_ia32_crc32qi(sum, *at++);
	return ~sum;
}
#endif

u32 crc32c(const void *data, size_t size)
{
#ifdef __x86_64__
	if (__builtin_cpu_supports("sse4.2"))
		return crc32c_x86(data, size);
#endif
	return crc32c_portable(data, size);
}
