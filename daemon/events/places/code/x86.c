// SPDX-License-Identifier: MIT
#include <Zydis/Zydis.h>
#include <string.h>

#include "daemon/events/places/code/instruction.h"

struct decoded {
	ZydisDecodedInstruction code;
	ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT];
};

/* The number of a 64-bit general register, or -1. */
static int number_of(ZydisRegister name)
{
	if (ZydisRegisterGetClass(name) != ZYDIS_REGCLASS_GPR64)
		return -1;
	return name - ZYDIS_REGISTER_RAX;
}

static int register_in(const ZydisDecodedOperand *operand)
{
	return operand->type == ZYDIS_OPERAND_TYPE_REGISTER ? number_of(operand->reg.value) : -1;
}

/* The fixed part of a memory operand's address, or 0. */
static u64 fixed_address(const ZydisDecodedOperand *operand, u64 next)
{
	if (operand->type != ZYDIS_OPERAND_TYPE_MEMORY ||
	    operand->mem.segment == ZYDIS_REGISTER_FS || operand->mem.segment == ZYDIS_REGISTER_GS)
		return 0;
	if (operand->mem.base == ZYDIS_REGISTER_RIP)
		return next + operand->mem.disp.value;
	/* An lea with an index and no base only multiplies. */
	if (operand->mem.base == ZYDIS_REGISTER_NONE &&
	    (operand->mem.type == ZYDIS_MEMOP_TYPE_MEM || !operand->mem.index))
		return operand->mem.disp.value;
	return 0;
}

static enum flow flow_of(const ZydisDecodedInstruction *code)
{
	switch (code->mnemonic) {
	case ZYDIS_MNEMONIC_UD0:
	case ZYDIS_MNEMONIC_UD1:
	case ZYDIS_MNEMONIC_UD2:
	case ZYDIS_MNEMONIC_HLT:
		return FLOW_TRAP;
	case ZYDIS_MNEMONIC_JMP:
		return FLOW_JUMP;
	case ZYDIS_MNEMONIC_CALL:
		return FLOW_CALL;
	default:
		if (code->meta.category == ZYDIS_CATEGORY_RET)
			return FLOW_RETURN;
		return code->attributes & ZYDIS_ATTRIB_IS_RELATIVE && code->raw.imm[0].is_relative ?
			       FLOW_BRANCH :
			       FLOW_ON;
	}
}

static bool takes_no_probe(const ZydisDecodedInstruction *code)
{
	static const u8 refused[] = { 0x26, 0x2e, 0x36, 0x3e, 0xf0 };

	for (unsigned int i = 0; i < code->raw.prefix_count; i++)
		if (memchr(refused, code->raw.prefixes[i].value, sizeof(refused)))
			return true;
	/* Any but the plain return pops more than its address. */
	if (code->meta.category == ZYDIS_CATEGORY_RET)
		return code->opcode != 0xc3;
	return false;
}

static bool frees_stack(const struct decoded *decoded)
{
	ZydisMnemonic name = decoded->code.mnemonic;

	if (name == ZYDIS_MNEMONIC_POP || name == ZYDIS_MNEMONIC_LEAVE)
		return true;
	return name == ZYDIS_MNEMONIC_ADD &&
	       register_in(&decoded->operands[0]) == number_of(ZYDIS_REGISTER_RSP);
}

/* A switch is: cmp $last, index; ja; lea table, base; movslq (base,index,4), to; add base, to. */
static void follow_switch(struct decoder *decoder, const struct decoded *decoded, u64 data)
{
	const ZydisDecodedOperand *source = &decoded->operands[1];
	int to = register_in(&decoded->operands[0]), base;

	if (to >= 0 && decoded->operands[0].actions & ZYDIS_OPERAND_ACTION_MASK_WRITE)
		decoder->sums &= ~(1U << to);
	switch (decoded->code.mnemonic) {
	case ZYDIS_MNEMONIC_CMP:
		decoder->compared = 0;
		if (source->type == ZYDIS_OPERAND_TYPE_IMMEDIATE && source->imm.value.u < CASES_MAX)
			decoder->compared = source->imm.value.u + 1;
		break;
	case ZYDIS_MNEMONIC_LEA:
		if (to >= 0 && data)
			decoder->addresses[to] = data;
		break;
	case ZYDIS_MNEMONIC_MOVSXD:
		if (source->type != ZYDIS_OPERAND_TYPE_MEMORY || source->mem.scale != sizeof(s32))
			break;
		base = number_of(source->mem.base);
		if (base >= 0)
			decoder->table = (struct jump_table){ decoder->addresses[base],
							      decoder->bound, sizeof(s32) };
		break;
	case ZYDIS_MNEMONIC_ADD:
		if (to >= 0 && decoder->table.entry_size && register_in(source) >= 0)
			decoder->sums |= 1U << to;
		break;
	default:
		break;
	}
}

static void find_target(const struct decoder *decoder, const ZydisDecodedOperand *operand,
			struct instruction *instruction)
{
	u64 next = instruction->address + instruction->size;
	int through = register_in(operand);

	if (operand->type == ZYDIS_OPERAND_TYPE_IMMEDIATE) {
		instruction->target = next + operand->imm.value.s;
	} else if (through >= 0 && decoder->sums & 1U << through) {
		instruction->is_switch = instruction->flow == FLOW_JUMP;
		instruction->table = decoder->table;
	} else if (instruction->data && !operand->mem.index) {
		instruction->slot = instruction->data;
	} else if (instruction->data && operand->mem.scale == sizeof(u64)) {
		instruction->table = (struct jump_table){ instruction->data, decoder->bound,
							  sizeof(u64) };
	}
}

bool x86_decode(struct decoder *decoder, const u8 *bytes, size_t size,
		struct instruction *instruction)
{
	struct decoded decoded;
	ZydisDecoder zydis;

	ZydisDecoderInit(&zydis, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
	memset(decoded.operands, 0, sizeof(decoded.operands));
	if (ZYAN_FAILED(
		    ZydisDecoderDecodeFull(&zydis, bytes, size, &decoded.code, decoded.operands)))
		return false;
	instruction->size = decoded.code.length;
	instruction->flow = flow_of(&decoded.code);
	instruction->frees_stack = frees_stack(&decoded);
	instruction->takes_no_probe = takes_no_probe(&decoded.code);
	for (unsigned int i = 0; i < decoded.code.operand_count_visible && !instruction->data; i++)
		instruction->data = fixed_address(&decoded.operands[i],
						  instruction->address + instruction->size);
	if (instruction->flow == FLOW_ON) {
		follow_switch(decoder, &decoded, instruction->data);
		return true;
	}
	if (instruction->flow != FLOW_RETURN && instruction->flow != FLOW_TRAP)
		find_target(decoder, &decoded.operands[0], instruction);
	decoder->bound = decoded.code.mnemonic == ZYDIS_MNEMONIC_JNBE ? decoder->compared : 0;
	decoder->compared = decoder->sums = 0;
	decoder->table = (struct jump_table){ 0 };
	return true;
}
