// SPDX-License-Identifier: MIT
#include "consumer/read/unwind/excerpt.h"

#include <stdlib.h>

#include "consumer/read/unwind/cfi_screen.h"

#define NAMES "\0.eh_frame"
/* An entry starts with its length, and a function's goes on with the distance to its common one. */
#define LENGTH_SIZE 4
#define LONG_LENGTH 0xffffffff

enum {
	NO_SECTION,
	NAMES_SECTION,
	FRAMES_SECTION,
	SECTIONS
};

/* For 32-bit programs too, whose entries differ only in a kind of address that compilers avoid. */
struct image {
	Elf64_Ehdr header;
	Elf64_Shdr sections[SECTIONS];
	char names[16];
	u8 frames[];
};

struct entry {
	Dwarf_CFI_Entry parsed;
	const u8 *bytes;
	size_t size;
};

static const Elf64_Ehdr image_header = {
	.e_ident = { ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64, ELFDATA2LSB, EV_CURRENT },
	.e_type = ET_DYN,
	.e_version = EV_CURRENT,
	.e_shoff = offsetof(struct image, sections),
	.e_ehsize = sizeof(Elf64_Ehdr),
	.e_shentsize = sizeof(Elf64_Shdr),
	.e_shnum = SECTIONS,
	.e_shstrndx = NAMES_SECTION,
};

static bool read_entry(const struct unwind_section *frames, u64 offset, struct entry *entry)
{
	Elf_Data data = { .d_buf = frames->bytes, .d_size = frames->size };
	Dwarf_Off next;
	u32 length;

	if (offset >= frames->size ||
	    dwarf_next_cfi(image_header.e_ident, &data, true, offset, &next, &entry->parsed))
		return false;
	entry->bytes = frames->bytes + offset;
	entry->size = next - offset;
	memcpy(&length, entry->bytes, sizeof(length));
	return length != LONG_LENGTH;
}

/* The function's entry keeps its address, from which it counts that of its code. */
static void fill(struct image *image, const struct entry *common, const struct entry *function,
		 u64 address)
{
	u32 distance = common->size + LENGTH_SIZE;

	*image = (struct image){ image_header, .names = NAMES };
	image->sections[NAMES_SECTION] = (Elf64_Shdr){
		.sh_type = SHT_STRTAB,
		.sh_offset = offsetof(struct image, names),
		.sh_size = sizeof(NAMES),
	};
	image->sections[FRAMES_SECTION] = (Elf64_Shdr){
		.sh_name = 1,
		.sh_type = SHT_PROGBITS,
		.sh_addr = address - common->size,
		.sh_offset = offsetof(struct image, frames),
		.sh_size = common->size + function->size,
	};
	memcpy(image->frames, common->bytes, common->size);
	memcpy(image->frames + common->size, function->bytes, function->size);
	memcpy(image->frames + distance, &distance, sizeof(distance));
}

bool excerpt_open(struct excerpt *excerpt, u16 machine, const struct unwind_section *frames,
		  u32 offset)
{
	struct entry common, function;
	struct image *image;
	size_t size;

	if (!read_entry(frames, offset, &function) || dwarf_cfi_cie_p(&function.parsed) ||
	    !read_entry(frames, function.parsed.fde.CIE_pointer, &common) ||
	    !dwarf_cfi_cie_p(&common.parsed) ||
	    !cfi_is_modest(&common.parsed.cie, &function.parsed.fde))
		return false;
	size = sizeof(*image) + common.size + function.size;
	excerpt->image = image = malloc(size);
	if (!image)
		return false;
	fill(image, &common, &function, frames->address + offset);
	image->header.e_machine = machine;
	excerpt->elf = elf_memory(excerpt->image, size);
	excerpt->cfi = dwarf_getcfi_elf(excerpt->elf);
	return excerpt->cfi;
}

void cleanup_excerpt(struct excerpt *excerpt)
{
	dwarf_cfi_end(excerpt->cfi);
	elf_end(excerpt->elf);
	free(excerpt->image);
}
