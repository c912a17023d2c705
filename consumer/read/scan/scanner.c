// SPDX-License-Identifier: MIT
/*
 * A needle's SIEVE is three of its bytes, those least likely to occur by chance. For a stripe that
 * fits the first-level cache, each sieve makes a bitmap of the places where all three agree. Only
 * those are compared in full. Loads that straddle cache lines set the pace, so the third byte is
 * looked at only after the other two, and the first sieve's first load is aligned.
 */
#include "consumer/read/scan/scanner.h"

#include <errno.h>
#include <stdint.h>
#include <stdlib.h>
#include <sys/param.h>
#ifdef __x86_64__
#include <immintrin.h>
#endif

#define BLOCK 64
#define STRIPE_BLOCKS 64
#define SIEVE_BYTES 3
#define AHEAD 1024 /* the CPU's own prefetching stops at the end of each page */

struct sieve {
	u32 offsets[SIEVE_BYTES];
	u8 bytes[SIEVE_BYTES];
	u8 masks[SIEVE_BYTES];
};

/* Sets a word of candidates for each block, and returns a bit for each word that has any. */
typedef u64 sift_function(const struct sieve *sieve, const u8 *data, size_t blocks, u64 *bitmap);

struct scanner {
	sift_function *sift;
	const struct needle *needles;
	size_t count;
	size_t reach;
	struct sieve sieves[];
};

/* The loop around one engine's `gather`, which makes a bit of each lane that is zero. */
#define DEFINE_SIFT(name, width, gather)                                                        \
	static u64 name(const struct sieve *shared, const u8 *data, size_t blocks, u64 *bitmap) \
	{                                                                                       \
		typedef u8 vector __attribute__((vector_size(width), aligned(1), may_alias));   \
		const struct sieve sieve = *shared;                                             \
		u64 any = 0;                                                                    \
                                                                                                \
		for (size_t block = 0; block < blocks; block++, data += BLOCK) {                \
			u64 bits = 0;                                                           \
                                                                                                \
			__builtin_prefetch(data + AHEAD);                                       \
			_Pragma("GCC unroll 4") for (int at = 0; at < BLOCK; at += width)       \
			{                                                                       \
				vector wrong = DIFFERENCE(0) | DIFFERENCE(1);                   \
                                                                                                \
				if (unlikely(gather(wrong)))                                    \
					bits |= (u64)gather(wrong | DIFFERENCE(2)) << at;       \
			}                                                                       \
			if (unlikely(bits)) {                                                   \
				bitmap[block] = bits;                                           \
				any |= 1ULL << block;                                           \
			}                                                                       \
		}                                                                               \
		return any;                                                                     \
	}

#define DIFFERENCE(i) \
	((*(const vector *)(data + at + sieve.offsets[i]) & sieve.masks[i]) ^ sieve.bytes[i])

typedef u64 word_pair __attribute__((vector_size(16)));

static inline u32 gather_lanes(word_pair lanes)
{
	const u64 lowest = 0x0101010101010101, to_top_byte = 0x0102040810204080;

	if (likely(!(lanes[0] | lanes[1])))
		return 0;
	return (lanes[0] & lowest) * to_top_byte >> 56 |
	       (lanes[1] & lowest) * to_top_byte >> 56 << 8;
}

#define GATHER_PORTABLE(lanes) gather_lanes((word_pair)((lanes) == 0))
DEFINE_SIFT(sift_portable, 16, GATHER_PORTABLE)

#ifdef __x86_64__
#define GATHER_AVX2(lanes) (u32) _mm256_movemask_epi8((__m256i)((lanes) == 0))
__attribute__((target("avx2"))) DEFINE_SIFT(sift_avx2, 32, GATHER_AVX2)

#define GATHER_AVX512(lanes) _mm512_testn_epi8_mask((__m512i)(lanes), (__m512i)(lanes))
	__attribute__((target("avx512bw"))) DEFINE_SIFT(sift_avx512, 64, GATHER_AVX512)
#endif

		static sift_function *choose_engine(enum scanner_engine engine)
{
#ifdef __x86_64__
	if ((!engine || engine == SCANNER_AVX512) && __builtin_cpu_supports("avx512bw"))
		return sift_avx512;
	if ((!engine || engine == SCANNER_AVX2) && __builtin_cpu_supports("avx2"))
		return sift_avx2;
#endif
	return !engine || engine == SCANNER_PORTABLE ? sift_portable : NULL;
}

static u8 mask_at(const struct needle *needle, u32 offset)
{
	return needle->text ? 0xff : needle->mask >> 8 * offset;
}

static u8 byte_at(const struct needle *needle, u32 offset)
{
	return needle->text ? needle->text[offset] : (needle->value & needle->mask) >> 8 * offset;
}

/*
 * How much a byte would add to the first `chosen` of a sieve. Memory is full of 0x00 and 0xff,
 * and pointers differ in their low half.
 */
static int merit(const struct needle *needle, u32 offset, const struct sieve *sieve, int chosen)
{
	u8 byte = byte_at(needle, offset), mask = mask_at(needle, offset);
	int score = 2 * __builtin_popcount(mask);

	if (byte && byte != mask)
		score += 16 + (needle->text ? !strchr(" _aeinorst", byte) : offset < 4) * 4;
	for (int i = 0; i < chosen; i++) {
		if (sieve->offsets[i] == offset)
			return -1;
		if (sieve->bytes[i] == byte)
			score /= 2;
	}
	return score;
}

static void make_sieve(const struct needle *needle, struct sieve *sieve)
{
	for (int i = 0; i < SIEVE_BYTES; i++) {
		u32 best = 0;

		for (u32 offset = 1; offset < needle->size; offset++) {
			/* The second byte takes the last of equals, to be far from the first. */
			if (merit(needle, offset, sieve, i) + (i == 1) >
			    merit(needle, best, sieve, i))
				best = offset;
		}
		sieve->offsets[i] = best;
		sieve->bytes[i] = byte_at(needle, best);
		sieve->masks[i] = mask_at(needle, best);
	}
}

int scanner_new(const struct needle *needles, size_t count, enum scanner_engine engine,
		struct scanner **created)
{
	sift_function *sift = choose_engine(engine);
	struct scanner *scanner;
	size_t reach = 0;

	if (!sift)
		return -EOPNOTSUPP;
	if (!count || count > NEEDLES_MAX)
		return -EINVAL;
	for (size_t i = 0; i < count; i++) {
		if (!needles[i].size ||
		    needles[i].size > (needles[i].text ? NEEDLE_SIZE_MAX : sizeof(u64)))
			return -EINVAL;
		reach = MAX(reach, needles[i].size);
	}

	scanner = malloc(sizeof(*scanner) + count * sizeof(*scanner->sieves));
	if (!scanner)
		return -ENOMEM;
	*scanner = (struct scanner){ sift, needles, count, reach };
	for (size_t i = 0; i < count; i++)
		make_sieve(&needles[i], &scanner->sieves[i]);
	*created = scanner;
	return 0;
}

void scanner_free(struct scanner *scanner)
{
	free(scanner);
}

size_t scanner_reach(const struct scanner *scanner)
{
	return scanner->reach;
}

static inline bool matches(const struct needle *needle, const struct haystack *haystack, size_t at)
{
	size_t left = haystack->size - at;
	u64 value = 0;

	if (needle->size > left ||
	    (needle->aligned && (haystack->address + at) & (needle->size - 1)))
		return false;
	if (needle->text)
		return !memcmp(haystack->data + at, needle->text, needle->size);
	if (likely(left >= sizeof(value)))
		memcpy(&value, haystack->data + at, sizeof(value));
	else
		memcpy(&value, haystack->data + at, left);
	return !(((value ^ needle->value) & needle->mask) << (64 - 8 * needle->size));
}

static int scan_stripe(const struct scanner *scanner, const struct haystack *haystack, size_t start,
		       size_t blocks, scanner_found *found, void *context)
{
	u64 bitmap[STRIPE_BLOCKS], merged[STRIPE_BLOCKS], any = 0;
	u16 suspects[NEEDLES_MAX];
	size_t count = 0;

	for (size_t i = 0; i < scanner->count; i++) {
		u64 hits = scanner->sift(&scanner->sieves[i], haystack->data + start, blocks,
					 bitmap);

		if (hits)
			suspects[count++] = i;
		for (u64 left = hits; left; left &= left - 1) {
			int block = __builtin_ctzll(left);

			merged[block] = bitmap[block] | (any >> block & 1 ? merged[block] : 0);
		}
		any |= hits;
	}

	for (; any; any &= any - 1) {
		int block = __builtin_ctzll(any);

		for (u64 bits = merged[block]; bits; bits &= bits - 1) {
			size_t at = start + block * BLOCK + __builtin_ctzll(bits);

			for (size_t i = 0; i < count; i++) {
				int result = matches(&scanner->needles[suspects[i]], haystack, at) ?
						     found(context, at, suspects[i]) :
						     0;

				if (result)
					return result;
			}
		}
	}
	return 0;
}

static int scan_bytes(const struct scanner *scanner, const struct haystack *haystack, size_t at,
		      size_t end, scanner_found *found, void *context)
{
	int result = 0;

	for (; at < end && !result; at++) {
		for (size_t i = 0; i < scanner->count && !result; i++) {
			if (matches(&scanner->needles[i], haystack, at))
				result = found(context, at, i);
		}
	}
	return result;
}

int scanner_scan(const struct scanner *scanner, const struct haystack *haystack,
		 scanner_found *found, void *context)
{
	/* Up to here, no sieve reads past the data. */
	size_t safe = MIN(haystack->starts,
			  haystack->size - MIN(haystack->size, scanner->reach - 1));
	size_t at = MIN(safe, -((uintptr_t)haystack->data + scanner->sieves->offsets[0]) % BLOCK);
	int result = scan_bytes(scanner, haystack, 0, at, found, context);

	while (safe - at >= BLOCK && !result) {
		size_t blocks = MIN((safe - at) / BLOCK, STRIPE_BLOCKS);

		result = scan_stripe(scanner, haystack, at, blocks, found, context);
		at += blocks * BLOCK;
	}
	return result ?: scan_bytes(scanner, haystack, at, haystack->starts, found, context);
}
