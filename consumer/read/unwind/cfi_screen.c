// SPDX-License-Identifier: MIT
/* Looks through a file's call frame instructions before libdw runs any. */
#include <dwarf.h>

#include "consumer/base/cleanup.h"
#include "consumer/read/unwind/bytes.h"
#include "consumer/read/unwind/cfi.h"

/* Compilers stay far below these. */
#define REGISTER_MAX 256
#define REMEMBERED_MAX 16
#define REMEMBERINGS_MAX 4096 /* in one entry: each copies the rules of all registers */
#define EXPRESSION_MAX 256
#define INSTRUCTIONS_MAX (1 << 20)

/* The form that linkers give .eh_frame_hdr: four encodings, a pointer, a count and the table. */
#define INDEX_HEAD 12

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

struct screen {
	const u8 *identification;
	Elf_Data *section;
	s64 budget; /* in bytes: entries that overlap could take for ever */
	u8 *passed; /* a bit for each offset, set where an entry was found modest */

	/* Of the last common entry. */
	Dwarf_Off common;
	u8 address_size;
	bool has_augmentation;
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

static bool instructions_are_modest(struct screen *screen, struct bytes bytes)
{
	int remembered = 0, rememberings = 0;

	screen->budget -= bytes.end - bytes.at;
	if (screen->budget < 0 || bytes.end - bytes.at > INSTRUCTIONS_MAX)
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
static u8 pointer_size(const struct screen *screen, u8 encoding)
{
	switch (encoding & 7) {
	case DW_EH_PE_absptr:
		return screen->identification[EI_CLASS] == ELFCLASS64 ? 8 : 4;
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

static bool read_common(struct screen *screen, Dwarf_Off offset)
{
	u8 encoding = DW_EH_PE_absptr;
	Dwarf_CFI_Entry entry;
	struct bytes data;
	Dwarf_Off next;

	if (dwarf_next_cfi(screen->identification, screen->section, true, offset, &next, &entry) ||
	    !dwarf_cfi_cie_p(&entry))
		return false;
	screen->has_augmentation = *entry.cie.augmentation == 'z';
	if (*entry.cie.augmentation && !screen->has_augmentation)
		return false;
	data = (struct bytes){ entry.cie.augmentation_data, entry.cie.initial_instructions };
	for (const char *letter = entry.cie.augmentation; *letter; letter++) {
		if (*letter == 'R')
			encoding = bytes_next(&data);
		else if (*letter == 'L')
			bytes_next(&data);
		else if (*letter == 'P')
			bytes_skip(&data, pointer_size(screen, bytes_next(&data)));
		else if (!strchr("zSBG", *letter) || letter - entry.cie.augmentation > 8)
			return false;
	}
	screen->common = offset;
	screen->address_size = pointer_size(screen, encoding);
	return screen->address_size && (encoding & 0x70) != DW_EH_PE_aligned &&
	       instructions_are_modest(screen,
				       (struct bytes){ entry.cie.initial_instructions,
						       entry.cie.initial_instructions_end });
}

/* Returns 1 if it is modest, 0 at the end, or -1. */
static int screen_entry(struct screen *screen, Dwarf_Off offset, Dwarf_Off *next)
{
	Dwarf_CFI_Entry entry;
	struct bytes bytes;
	int ret = dwarf_next_cfi(screen->identification, screen->section, true, offset, next,
				 &entry);

	if (ret)
		return ret > 0 ? 0 : -1;
	if (dwarf_cfi_cie_p(&entry))
		return 1;
	if (entry.fde.CIE_pointer != screen->common && !read_common(screen, entry.fde.CIE_pointer))
		return -1;
	bytes = (struct bytes){ entry.fde.start, entry.fde.end };
	bytes_skip(&bytes, 2 * (u64)screen->address_size);
	if (screen->has_augmentation)
		bytes_skip(&bytes, bytes_number(&bytes));
	return instructions_are_modest(screen, bytes) ? 1 : -1;
}

static bool has_passed(const struct screen *screen, Dwarf_Off offset)
{
	return offset < screen->section->d_size && screen->passed[offset / 8] >> offset % 8 & 1;
}

static bool chained_are_modest(struct screen *screen)
{
	Dwarf_Off offset = 0, next;
	int ret;

	while ((ret = screen_entry(screen, offset, &next)) > 0) {
		screen->passed[offset / 8] |= 1 << offset % 8;
		offset = next;
	}
	return !ret;
}

static bool indexed_are_modest(struct screen *screen, const Elf_Data *index, s64 distance)
{
	const u8 *head = index->d_buf;
	Dwarf_Off next;
	u32 count;

	if (pointer_size(screen, head[1]) != 4 || head[2] != DW_EH_PE_udata4 ||
	    head[3] != (DW_EH_PE_datarel | DW_EH_PE_sdata4))
		return false;
	memcpy(&count, head + INDEX_HEAD - sizeof(count), sizeof(count));
	if (count > (index->d_size - INDEX_HEAD) / sizeof(s32[2]))
		return false;
	for (u32 i = 0; i < count; i++) {
		Dwarf_Off offset;
		s32 pair[2];

		memcpy(pair, head + INDEX_HEAD + i * sizeof(pair), sizeof(pair));
		offset = (u64)pair[1] - distance;
		if (!has_passed(screen, offset) && screen_entry(screen, offset, &next) < 1)
			return false;
	}
	return true;
}

bool cfi_is_modest(const u8 *identification, Elf_Data *section, const Elf_Data *index, s64 distance)
{
	CLEANUP(free) u8 *passed = calloc(section->d_size / 8 + 1, 1);
	struct screen screen = { identification, section, 4 * (s64)section->d_size, passed, -1 };

	/* libdw goes by the index, or from the start if it dislikes that. Both ways must be safe. */
	if (!passed || !chained_are_modest(&screen))
		return false;
	return !index || index->d_size < INDEX_HEAD || indexed_are_modest(&screen, index, distance);
}
