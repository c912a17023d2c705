/* SPDX-License-Identifier: MIT */
/* Rules from .eh_frame, through libdw. */
#ifndef RUBATO_UNWIND_CFI_H
#define RUBATO_UNWIND_CFI_H

#include "consumer/read/unwind/rule.h"

/* Leaves the rule's kind unknown if there is none. Its operations live as long as `cfi`. */
void cfi_rule(Dwarf_CFI *cfi, u64 address, struct frame_rule *rule);

/*
 * libdw allocates whatever an entry asks for, which may be gigabytes. This says whether all that it
 * can reach in the section are modest. `index` is .eh_frame_hdr or NULL, `distance` bytes before it.
 */
bool cfi_is_modest(const u8 *identification, Elf_Data *section, const Elf_Data *index,
		   s64 distance);

#endif
