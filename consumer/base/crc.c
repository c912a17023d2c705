// SPDX-License-Identifier: MIT
#include "consumer/base/crc.h"

#include <limits.h>
#include <pthread.h>
#ifdef __aarch64__
#include <arm_acle.h>
#include <sys/auxv.h>
#endif

#define POLYNOMIAL 0x82f63b78U /* Castagnoli's, reflected */

/* tables[n] is the effect of a byte that n more bytes follow. */
static u32 tables[sizeof(u64)][256];

/* What one more bit of zero makes of the state. */
static u32 step(u32 state)
{
	return state >> 1 ^ (state & 1 ? POLYNOMIAL : 0);
}

static void fill_tables(void)
{
	for (u32 byte = 0; byte < 256; byte++) {
		u32 state = byte;

		for (size_t n = 0; n < sizeof(u64); n++) {
			for (int bit = 0; bit < CHAR_BIT; bit++)
				state = step(state);
			tables[n][byte] = state;
		}
	}
}

static inline u64 load(const u8 *at)
{
	u64 word;

	memcpy(&word, at, sizeof(word));
	return word;
}

u32 crc32c_portable(u32 sum, const void *data, size_t size)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;
	const u8 *at = data;
	u32 state = ~sum;

	pthread_once(&once, fill_tables);
	for (; size >= sizeof(u64); size -= sizeof(u64), at += sizeof(u64)) {
		u64 word = load(at) ^ state;

		state = 0;
#pragma GCC unroll 8
		for (size_t n = 0; n < sizeof(u64); n++)
			state ^= tables[sizeof(u64) - 1 - n][(u8)(word >> CHAR_BIT * n)];
	}
	for (; size; size--)
		state = state >> CHAR_BIT ^ tables[0][(u8)state ^ *at++];
	return ~state;
}

#if defined(__x86_64__)
#define WITH_INSTRUCTION __attribute__((__target__("sse4.2")))
#define has_instruction() __builtin_cpu_supports("sse4.2")
#define add_word __builtin_ia32_crc32di
#define add_byte __builtin_ia32_crc32qi
typedef u64 crc_state; /* as wide as the instruction's operand, which spares a move each time */
#elif defined(__aarch64__) && !defined(__clang__)
#define WITH_INSTRUCTION __attribute__((__target__("+crc")))
#define has_instruction() (getauxval(AT_HWCAP) & HWCAP_CRC32)
#define add_word __crc32cd
#define add_byte __crc32cb
typedef u32 crc_state;
#endif

#ifdef WITH_INSTRUCTION
/*
 * The instruction takes three cycles, and a new one can start in each. So three neighbouring
 * stripes are summed at once, and then joined: the sum is linear, so a stripe's state only has to
 * be moved past as many zeros as there are bytes after it.
 */
#define STATE_BITS 32
#define STRIPE ((size_t)4096)
#define RUN (32 * sizeof(u64)) /* what one turn of a loop takes, with no instruction for counting */

/* past_stripe[n] is what a stripe of zeros makes of byte n of the state. */
static u32 past_stripe[sizeof(u32)][256];

static WITH_INSTRUCTION void fill_past_stripe(void)
{
	u32 of_bit[STATE_BITS];
	crc_state state = 1U << (STATE_BITS - 1);

	for (size_t i = 0; i < STRIPE / sizeof(u64); i++)
		state = add_word(state, 0);
	/* Each bit of the state is what a step makes of the one above it. */
	for (size_t bit = STATE_BITS; bit--; state = step(state))
		of_bit[bit] = state;
	for (size_t bit = 0; bit < STATE_BITS; bit++) {
		u32 *table = past_stripe[bit / CHAR_BIT], value = 1U << bit % CHAR_BIT;

		for (u32 lower = 0; lower < value; lower++)
			table[value | lower] = table[lower] ^ of_bit[bit];
	}
}

static inline u32 join(u32 state, u32 next_stripe)
{
#pragma GCC unroll 4
	for (size_t n = 0; n < sizeof(state); n++)
		next_stripe ^= past_stripe[n][(u8)(state >> CHAR_BIT * n)];
	return next_stripe;
}

static WITH_INSTRUCTION u32 add_stripes(u32 state, const u8 *at)
{
	crc_state first = state, second = 0, third = 0;

	for (const u8 *end = at + STRIPE; at < end; at += RUN) {
#pragma GCC unroll 32
		for (size_t i = 0; i < RUN; i += sizeof(u64)) {
			first = add_word(first, load(at + i));
			second = add_word(second, load(at + i + STRIPE));
			third = add_word(third, load(at + i + 2 * STRIPE));
		}
	}
	return join(join(first, second), third);
}

static WITH_INSTRUCTION u32 crc32c_native(u32 sum, const u8 *at, size_t size)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;
	crc_state state = ~sum;

	if (size >= 3 * STRIPE)
		pthread_once(&once, fill_past_stripe);
	for (; size >= 3 * STRIPE; size -= 3 * STRIPE, at += 3 * STRIPE)
		state = add_stripes(state, at);
	for (; size >= RUN; size -= RUN, at += RUN) {
#pragma GCC unroll 32
		for (size_t i = 0; i < RUN; i += sizeof(u64))
			state = add_word(state, load(at + i));
	}
	for (; size >= sizeof(u64); size -= sizeof(u64), at += sizeof(u64))
		state = add_word(state, load(at));
	for (; size; size--)
		state = add_byte(state, *at++);
	return ~state;
}
#endif

u32 crc32c_extend(u32 sum, const void *data, size_t size)
{
#ifdef WITH_INSTRUCTION
	if (has_instruction())
		return crc32c_native(sum, data, size);
#endif
	return crc32c_portable(sum, data, size);
}

/* What a flipped bit does to the sum depends only on how many bits follow it. */
bool crc32c_mend(void *data, size_t size, u32 sum)
{
	u32 difference = crc32c(data, size) ^ sum, effect = 1;

	for (size_t bit = size * CHAR_BIT; bit--;) {
		effect = step(effect);
		if (effect == difference) {
			((u8 *)data)[bit / CHAR_BIT] ^= 1U << bit % CHAR_BIT;
			return true;
		}
	}
	return false;
}
