/* SPDX-License-Identifier: MIT */
/*
 * One function's entry of .eh_frame, as libdw's view of a file that has nothing else. Given a whole
 * file, libdw would trust all of it, keep each entry that it passes, and in many files pass them all.
 */
#ifndef RUBATO_UNWIND_EXCERPT_H
#define RUBATO_UNWIND_EXCERPT_H

#include <elfutils/libdw.h>
#include <gelf.h>

#include "consumer/read/unwind/section.h"

struct excerpt {
	void *image;
	Elf *elf;
	Dwarf_CFI *cfi;
};

/* False if the entry at that offset is damaged or immodest. The cleanup is due either way. */
bool excerpt_open(struct excerpt *excerpt, u16 machine, const struct unwind_section *frames,
		  u32 offset);
void cleanup_excerpt(struct excerpt *excerpt);

#endif
