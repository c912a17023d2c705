// SPDX-License-Identifier: MIT
#include "consumer/read/unwind/exidx.h"

#include "consumer/read/unwind/bytes.h"

#define ENTRY_SIZE 8
#define CANNOT_UNWIND 1
#define COMPACT (1U << 31)
#define PROGRAM_MAX (4 * 256)
#define FINISH 0xb0

enum {
	SP = 13,
	LR = 14,
	PC = 15
};

/* Where the registers lie as the program pops them: from the value of `base` on. */
struct pops {
	u8 base;
	s32 depth;
	u16 popped;
	s32 places[16];
};

static bool read_word(const struct unwind_section *section, u32 address, u32 *word)
{
	u32 offset = address - section->address;

	if (section->size < sizeof(*word) || offset > section->size - sizeof(*word))
		return false;
	memcpy(word, section->bytes + offset, sizeof(*word));
	return true;
}

/* A word holds an address as a distance of 31 bits from itself. */
static u32 target(u32 place, u32 word)
{
	return place + ((word & ~COMPACT) | (word << 1 & COMPACT));
}

/* The address of the last entry that starts at or before the code, or 0. */
static u32 find_entry(const struct unwind_section *index, u32 address)
{
	u32 low = 0, high = index->size / ENTRY_SIZE;

	while (low < high) {
		u32 middle = low + (high - low) / 2, place = index->address + middle * ENTRY_SIZE;
		u32 word = 0;

		read_word(index, place, &word);
		if (target(place, word) <= address)
			low = middle + 1;
		else
			high = middle;
	}
	return low ? index->address + (low - 1) * ENTRY_SIZE : 0;
}

static u8 *put_bytes(u8 *to, u32 word, int count)
{
	while (count--)
		*to++ = word >> 8 * count;
	return to;
}

/* Gathers an entry's instructions. Returns their end, or NULL. */
static u8 *read_program(const struct exidx *exidx, u32 place, u8 *to)
{
	const struct unwind_section *table = &exidx->table;
	u32 word, more;

	if (!read_word(&exidx->index, place, &word) || word == CANNOT_UNWIND)
		return NULL;
	if (!(word & COMPACT)) {
		place = target(place, word);
		if (!read_word(table, place, &word))
			return NULL;
	}
	if (word >> 24 == 0x80)
		return put_bytes(to, word, 3);
	if (word & COMPACT) {
		more = word >> 16 & 0xff;
		to = put_bytes(to, word, 2);
	} else {
		/* That was a language's own routine. GCC's and Clang's are followed by instructions. */
		place += sizeof(word);
		if (!read_word(table, place, &word))
			return NULL;
		more = word >> 24;
		to = put_bytes(to, word, 3);
	}
	while (more--) {
		place += sizeof(word);
		if (!read_word(table, place, &word))
			return NULL;
		to = put_bytes(to, word, 4);
	}
	return to;
}

static bool pop(struct pops *pops, u32 registers)
{
	for (int number = 0; number < 16; number++) {
		if (!(registers >> number & 1))
			continue;
		pops->places[number] = pops->depth;
		pops->depth += 4;
	}
	pops->popped |= registers;
	return registers;
}

static bool skip(struct pops *pops, s64 bytes)
{
	if (bytes > (1 << 20))
		return false;
	pops->depth += bytes;
	return true;
}

/* Returns false for one that is not defined, or that no compiler is known to write. */
static bool run(struct pops *pops, u8 code, struct bytes *rest)
{
	switch (code) {
	case 0x00 ... 0x3f:
		return skip(pops, 4 * code + 4);
	case 0x40 ... 0x7f:
		return skip(pops, -4 * (code & 0x3f) - 4);
	case 0x80 ... 0x8f:
		return pop(pops, (code & 0xf) << 12 | bytes_next(rest) << 4);
	case 0x90 ... 0x9c:
		pops->base = code & 0xf;
		pops->depth = 0;
		return !pops->popped;
	case 0xa0 ... 0xaf:
		return pop(pops, ((2 << (code & 7)) - 1) << 4 | (code & 8 ? 1 << LR : 0));
	case 0xb1:
		return pop(pops, bytes_next(rest) & 0xf);
	case 0xb2:
		return skip(pops, 0x204 + 4 * (s64)(u32)bytes_number(rest));
	/* Floating-point registers only take room. */
	case 0xb3:
		return skip(pops, 8 * (bytes_next(rest) & 0xf) + 12);
	case 0xb8 ... 0xbf:
		return skip(pops, 8 * (code & 7) + 12);
	case 0xc8 ... 0xc9:
		return skip(pops, 8 * (bytes_next(rest) & 0xf) + 8);
	case 0xd0 ... 0xd7:
		return skip(pops, 8 * (code & 7) + 8);
	default:
		return false;
	}
}

void exidx_rule(const struct exidx *exidx, u32 address, struct frame_rule *rule)
{
	u32 entry = find_entry(&exidx->index, address);
	struct pops pops = { .base = SP };
	u8 program[PROGRAM_MAX];
	struct bytes bytes = { program, entry ? read_program(exidx, entry + 4, program) : NULL };

	if (!bytes.end)
		return;
	while (bytes.at < bytes.end && *bytes.at != FINISH)
		if (!run(&pops, bytes_next(&bytes), &bytes) || bytes.overrun)
			return;
	/* Only the return from a signal restores the program counter. */
	rule->kind = pops.popped >> PC ? FRAME_SIGNAL : FRAME_CALLED;
	rule->return_register = pops.popped >> PC ? PC : LR;
	rule->base = (struct value_rule){ SP, VALUE_IN_REGISTER, pops.base, .offset = pops.depth };
	for (int number = 0; number < 16; number++)
		if (pops.popped >> number & 1)
			frame_rule_add_saved(rule, number, pops.places[number] - pops.depth);
}
