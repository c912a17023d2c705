// SPDX-License-Identifier: MIT
#include "consumer/read/unwind/cfi_screen.h"

#include <dwarf.h>

#include "consumer/read/unwind/bytes.h"

/* Compilers stay far below these. */
#define REGISTER_MAX 256
#define REMEMBERED_MAX 16
#define REMEMBERINGS_MAX 4096 /* in one entry: each copies the rules of all registers */
#define EXPRESSION_MAX 256
#define INSTRUCTIONS_MAX (1 << 20)
#define LETTERS_MAX 8

/* The operands of each instruction: a register, a number, an expression, or so many bytes. */
static const char *const operands[64] = {
	[DW_CFA_nop] = "",
	[DW_CFA_advance_loc1] = "1",
	[DW_CFA_advance_loc2] = "2",
	[DW_CFA_advance_loc4] = "4",
	[DW_CFA_offset_extended] = "rn",
	[DW_CFA_restore_extended] = "r",
	[DW_CFA_undefined] = "r",
	[DW_CFA_same_value] = "r",
	[DW_CFA_register] = "rr",
	[DW_CFA_remember_state] = "",
	[DW_CFA_restore_state] = "",
	[DW_CFA_def_cfa] = "rn",
	[DW_CFA_def_cfa_register] = "r",
	[DW_CFA_def_cfa_offset] = "n",
	[DW_CFA_def_cfa_expression] = "e",
	[DW_CFA_expression] = "re",
	[DW_CFA_offset_extended_sf] = "rn",
	[DW_CFA_def_cfa_sf] = "rn",
	[DW_CFA_def_cfa_offset_sf] = "n",
	[DW_CFA_val_offset] = "rn",
	[DW_CFA_val_offset_sf] = "rn",
	[DW_CFA_val_expression] = "re",
	[DW_CFA_AARCH64_negate_ra_state] = "",
	[DW_CFA_GNU_args_size] = "n",
	[DW_CFA_GNU_negative_offset_extended] = "rn",
};

static bool operand_is_modest(struct bytes *bytes, char kind)
{
	u64 number;

	if (kind <= '9') {
		bytes_skip(bytes, kind - '0');
		return true;
	}
	number = bytes_number(bytes);
	if (kind == 'e')
		bytes_skip(bytes, number);
	return kind == 'n' || number < (kind == 'r' ? REGISTER_MAX : EXPRESSION_MAX);
}

static bool instructions_are_modest(struct bytes bytes)
{
	int remembered = 0, rememberings = 0;

	if (bytes.end - bytes.at > INSTRUCTIONS_MAX)
		return false;
	while (bytes.at < bytes.end) {
		u8 instruction = *bytes.at++;

		/* These three hold a small operand themselves. */
		if (instruction >= DW_CFA_advance_loc) {
			if (instruction >= DW_CFA_offset && instruction < DW_CFA_restore)
				bytes_number(&bytes);
			continue;
		}
		rememberings += instruction == DW_CFA_remember_state;
		remembered += instruction == DW_CFA_remember_state;
		remembered -= instruction == DW_CFA_restore_state && remembered;
		if (!operands[instruction] || remembered > REMEMBERED_MAX ||
		    rememberings > REMEMBERINGS_MAX)
			return false;
		for (const char *kind = operands[instruction]; *kind; kind++)
			if (!operand_is_modest(&bytes, *kind))
				return false;
	}
	return !bytes.overrun;
}

/* 0 for one of no fixed size. */
static u8 pointer_size(u8 encoding)
{
	if ((encoding & 0x70) == DW_EH_PE_aligned)
		return 0;
	switch (encoding & 7) {
	case DW_EH_PE_absptr:
		return sizeof(u64);
	case DW_EH_PE_udata2:
		return 2;
	case DW_EH_PE_udata4:
		return 4;
	case DW_EH_PE_udata8:
		return 8;
	default:
		return 0;
	}
}

/* Of the addresses in a function's entry; or 0. The common entry's letters say which data it has. */
static u8 address_size(const Dwarf_CIE *common)
{
	struct bytes data = { common->augmentation_data, common->initial_instructions };
	const char *letters = common->augmentation;
	u8 encoding = DW_EH_PE_absptr;

	if ((*letters && *letters != 'z') || strnlen(letters, LETTERS_MAX + 1) > LETTERS_MAX)
		return 0;
	for (; *letters; letters++) {
		if (*letters == 'R')
			encoding = bytes_next(&data);
		else if (*letters == 'L')
			bytes_next(&data);
		else if (*letters == 'P')
			bytes_skip(&data, pointer_size(bytes_next(&data)));
		else if (!strchr("zSBG", *letters))
			return 0;
	}
	return pointer_size(encoding);
}

bool cfi_is_modest(const Dwarf_CIE *common, const Dwarf_FDE *function)
{
	struct bytes first = { common->initial_instructions, common->initial_instructions_end };
	struct bytes own = { function->start, function->end };
	u8 size = address_size(common);

	bytes_skip(&own, 2 * (u64)size);
	if (*common->augmentation)
		bytes_skip(&own, bytes_number(&own));
	return size && instructions_are_modest(first) && instructions_are_modest(own);
}
