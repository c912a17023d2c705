// SPDX-License-Identifier: MIT
/* Every instruction has four bytes, so only the few that matter here need be known. */
#include <string.h>

#include "daemon/events/places/code/instruction.h"

#define SIZE 4
#define STACK_POINTER 31
#define PLAIN_RETURN 0xd65f03c0
/* The registers that linkers use in a stub that goes to a slot's function. */
#define STUB_BASE 16
#define STUB_TARGET 17

static u32 bits(u32 word, unsigned int first, unsigned int count)
{
	return word >> first & ((1U << count) - 1);
}

static s64 signed_bits(u32 word, unsigned int first, unsigned int count)
{
	return (s32)(word << (32 - first - count)) >> (32 - count);
}

static void decode_indirect(const struct decoder *decoder, u32 word,
			    struct instruction *instruction)
{
	u32 through = bits(word, 5, 5);

	switch (bits(word, 21, 3)) {
	case 0:
		instruction->flow = FLOW_JUMP;
		instruction->slot = through == STUB_TARGET ? decoder->slot : 0;
		instruction->is_switch = decoder->sums & 1U << through;
		break;
	case 1:
		instruction->flow = FLOW_CALL;
		break;
	default:
		instruction->flow = FLOW_RETURN;
		instruction->takes_no_probe = word != PLAIN_RETURN;
	}
	/* It checks a signature too. */
	instruction->takes_no_probe |= bits(word, 11, 1);
}

static void decode_flow(const struct decoder *decoder, u32 word, struct instruction *instruction)
{
	static const struct {
		u32 mask, value;
		enum flow flow;
		u8 first, count; /* the bits of the distance */
	} direct[] = {
		{ 0xfc000000, 0x14000000, FLOW_JUMP, 0, 26 }, /* b */
		{ 0xfc000000, 0x94000000, FLOW_CALL, 0, 26 }, /* bl */
		{ 0xff000000, 0x54000000, FLOW_BRANCH, 5, 19 }, /* b.cond */
		{ 0x7e000000, 0x34000000, FLOW_BRANCH, 5, 19 }, /* cbz, cbnz */
		{ 0x7e000000, 0x36000000, FLOW_BRANCH, 5, 14 }, /* tbz, tbnz */
	};

	for (size_t i = 0; i < sizeof(direct) / sizeof(*direct); i++) {
		if ((word & direct[i].mask) != direct[i].value)
			continue;
		instruction->flow = direct[i].flow;
		instruction->target = instruction->address +
				      SIZE * signed_bits(word, direct[i].first, direct[i].count);
	}
	if ((word & 0xfe000000) == 0xd6000000)
		decode_indirect(decoder, word, instruction);
	else if ((word & 0xffe0001f) == 0xd4200000 || !bits(word, 16, 16)) /* brk, udf */
		instruction->flow = FLOW_TRAP;
}

static void follow_registers(struct decoder *decoder, u32 word, struct instruction *instruction)
{
	u32 to = bits(word, 0, 5), from = bits(word, 5, 5);
	u64 page = instruction->address & ~0xfffULL;

	decoder->sums &= ~(1U << to);
	if ((word & 0x9f000000) == 0x90000000) /* adrp */
		decoder->addresses[to] =
			page + 0x1000 * (4 * signed_bits(word, 5, 19) + bits(word, 29, 2));
	else if ((word & 0xffc00000) == 0xf9400000 && to == STUB_TARGET && from == STUB_BASE)
		decoder->slot = decoder->addresses[from] + sizeof(u64) * bits(word, 10, 12);
	else if ((word & 0x3b000000) == 0x18000000) /* ldr of a literal */
		instruction->data = instruction->address + SIZE * signed_bits(word, 5, 19);
	else if ((word & 0xff000000) == 0x8b000000) /* add of two registers */
		decoder->sums |= 1U << to;
	else if ((word & 0xff800000) == 0x91000000) /* add of a constant */
		instruction->frees_stack = to == STACK_POINTER;
	else if ((word & 0xffc00000) == 0xa8c00000 || (word & 0xffe00c00) == 0xf8400400)
		instruction->frees_stack = from == STACK_POINTER; /* a load that moves its base */
}

bool arm64_decode(struct decoder *decoder, const u8 *bytes, size_t size,
		  struct instruction *instruction)
{
	u32 word;

	if (size < SIZE || instruction->address % SIZE)
		return false;
	memcpy(&word, bytes, sizeof(word));
	instruction->size = SIZE;
	decode_flow(decoder, word, instruction);
	if (instruction->flow == FLOW_ON)
		follow_registers(decoder, word, instruction);
	else
		*decoder = (struct decoder){ 0 };
	return true;
}
