/* SPDX-License-Identifier: MIT */
/* Finds the entry of .eh_frame for an address, without looking at any other. */
#ifndef RUBATO_UNWIND_ENTRIES_H
#define RUBATO_UNWIND_ENTRIES_H

#include "consumer/read/symbols/elf/file.h"
#include "consumer/read/unwind/section.h"

struct entries {
	struct unwind_section frames; /* .eh_frame */
	struct unwind_section index; /* .eh_frame_hdr */
	/* Within the index, or else made from the frames. Both addresses count from the index's. */
	struct entry_place {
		s32 code;
		s32 entry;
	} * places;
	u32 count;
	bool are_made;
};

/* Once the two sections are there. */
int entries_list(struct entries *entries, const struct elf_file *file);
void entries_release(struct entries *entries);

/* The offset in the frames of the last entry that begins at or before the address; or -1. */
s64 entries_find(const struct entries *entries, u64 address);

#endif
