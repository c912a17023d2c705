// SPDX-License-Identifier: MIT
#include "consumer/read/unwind/entries.h"

#include <dwarf.h>

#include "consumer/base/array.h"
#include "consumer/read/symbols/elf/functions.h"

/* The form that linkers give .eh_frame_hdr. */
struct index_head {
	u8 version;
	u8 pointer_encoding;
	u8 count_encoding;
	u8 place_encoding;
	s32 frames;
	u32 count;
};

static bool take_index(struct entries *entries)
{
	struct index_head *head = (void *)entries->index.bytes;

	if (entries->index.size < sizeof(*head) ||
	    (head->pointer_encoding & 7) != DW_EH_PE_udata4 ||
	    head->count_encoding != DW_EH_PE_udata4 ||
	    head->place_encoding != (DW_EH_PE_datarel | DW_EH_PE_sdata4) || !head->count ||
	    head->count > (entries->index.size - sizeof(*head)) / sizeof(*entries->places))
		return false;
	entries->places = (void *)(head + 1);
	entries->count = head->count;
	return true;
}

static int add_place(const struct elf_function *function, void *context)
{
	struct entries *entries = context;
	u64 base = entries->index.address;

	if (array_grow(&entries->places, entries->count, sizeof(*entries->places)))
		return -ENOMEM;
	entries->places[entries->count++] = (struct entry_place){ function->address - base,
								  function->entry - base };
	return 0;
}

static int compare_places(const void *left, const void *right)
{
	const struct entry_place *a = left, *b = right;

	return (a->code > b->code) - (a->code < b->code);
}

int entries_list(struct entries *entries, const struct elf_file *file)
{
	int ret;

	if (!entries->frames.size || take_index(entries))
		return 0;
	/* Static programs have no index. */
	entries->are_made = true;
	entries->index.address = entries->frames.address;
	ret = elf_unwind_walk(file, add_place, entries);
	if (entries->count)
		qsort(entries->places, entries->count, sizeof(*entries->places), compare_places);
	return ret;
}

void entries_release(struct entries *entries)
{
	if (entries->are_made)
		free(entries->places);
	free(entries->frames.bytes);
	free(entries->index.bytes);
}

s64 entries_find(const struct entries *entries, u64 address)
{
	s64 code = address - entries->index.address;
	u32 low = 0, high = entries->count;
	u64 offset;

	while (low < high) {
		u32 middle = low + (high - low) / 2;

		if (entries->places[middle].code <= code)
			low = middle + 1;
		else
			high = middle;
	}
	if (!low)
		return -1;
	offset = entries->index.address + entries->places[low - 1].entry - entries->frames.address;
	return offset < entries->frames.size ? (s64)offset : -1;
}
