// SPDX-License-Identifier: MIT
/*
 * The stubs through which code calls other libraries, on x86-64 and arm64. A stub jumps through a
 * slot, and the slot's relocation names the function. Linkers order stubs as they like, so the
 * slot is read from the stub's instructions.
 */
#include <string.h>
#include <sys/param.h>

#include "consumer/read/symbols/elf/functions.h"

#define STUB_SIZE 16
#define RELOCATIONS_MAX 16384

/* Perhaps endbr64, perhaps the prefix bnd, and then jmp *slot(%rip). Returns 0 for anything else. */
static u64 slot_on_x86(const u8 code[STUB_SIZE], u64 address)
{
	size_t at = memcmp(code, "\xf3\x0f\x1e\xfa", 4) ? 0 : 4;
	s32 distance;

	at += code[at] == 0xf2;
	if (memcmp(code + at, "\xff\x25", 2))
		return 0;
	memcpy(&distance, code + at + 2, sizeof(distance));
	return address + at + 2 + sizeof(distance) + distance;
}

/* adrp x16, page; ldr x17, [x16, offset]; an add; br x17 */
static u64 slot_on_arm64(const u8 code[STUB_SIZE], u64 address)
{
	u32 words[STUB_SIZE / 4], pages;

	memcpy(words, code, sizeof(words));
	if ((words[0] & 0x9f00001f) != 0x90000010 || (words[1] & 0xffc003ff) != 0xf9400211)
		return 0;
	pages = (words[0] >> 5 & 0x7ffff) << 2 | (words[0] >> 29 & 3);
	return (address & ~0xfffULL) + (s64)(s32)(pages << 11) * 2 +
	       (words[1] >> 10 & 0xfff) * 8ULL;
}

/* Relocations that have symbols come last. */
static u32 name_slot(const struct elf_table *dynamic, const char *section_name, u64 slot)
{
	const GElf_Shdr *section = elf_file_section(dynamic->file, section_name);
	struct elf_window window = { dynamic->file->fd };
	Elf64_Rela relocation;
	u64 count = section ? section->sh_size / sizeof(relocation) : 0;
	GElf_Sym symbol;

	for (u64 i = count - MIN(count, RELOCATIONS_MAX); i < count; i++) {
		if (!elf_window_read(&window, section->sh_offset + i * sizeof(relocation),
				     &relocation, sizeof(relocation)))
			break;
		if (relocation.r_offset == slot &&
		    elf_table_symbol(dynamic, &window, ELF64_R_SYM(relocation.r_info), &symbol))
			return symbol.st_name;
	}
	return 0;
}

static const GElf_Shdr *find_section(const struct elf_file *file, u64 address)
{
	static const char *const names[] = { ".plt", ".plt.sec", ".plt.got" };

	for (size_t i = 0; i < ARRAY_SIZE(names); i++) {
		const GElf_Shdr *section = elf_file_section(file, names[i]);

		if (section && address - section->sh_addr < section->sh_size)
			return section;
	}
	return NULL;
}

bool elf_plt_find(const struct elf_table *dynamic, u64 address, struct elf_function *stub)
{
	const struct elf_file *file = dynamic->file;
	const GElf_Shdr *section = find_section(file, address);
	struct elf_window window = { file->fd };
	u16 machine = file->header.e_machine;
	u64 size, within, slot;
	u8 code[STUB_SIZE];

	if (!section || !elf_file_is_64(file) || (machine != EM_X86_64 && machine != EM_AARCH64))
		return false;
	size = section->sh_entsize == 8 ? 8 : STUB_SIZE;
	within = (address - section->sh_addr) / size * size;
	if (!elf_window_read(&window, section->sh_offset + within, code, sizeof(code)))
		return false;
	*stub = (struct elf_function){ section->sh_addr + within, size };
	if (machine == EM_X86_64)
		slot = slot_on_x86(code, stub->address);
	else
		slot = slot_on_arm64(code, stub->address);
	if (slot)
		stub->name = name_slot(dynamic, ".rela.plt", slot);
	if (slot && !stub->name)
		stub->name = name_slot(dynamic, ".rela.dyn", slot);
	return true;
}
