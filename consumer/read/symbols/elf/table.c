// SPDX-License-Identifier: MIT
/* Symbol tables. */
#include "consumer/read/symbols/elf/functions.h"

/* These bound the time. The largest browsers have about two million symbols. */
#define SYMBOLS_MAX (4 << 20)
#define UNTYPED_MAX (1 << 18)

static size_t symbol_size(const struct elf_file *file)
{
	return elf_file_is_64(file) ? sizeof(Elf64_Sym) : sizeof(Elf32_Sym);
}

bool elf_table_find(const struct elf_file *file, u32 type, struct elf_table *table)
{
	const GElf_Shdr *symbols = elf_file_section_of_type(file, type);

	if (!symbols || symbols->sh_link >= file->section_count ||
	    symbols->sh_size / symbol_size(file) > SYMBOLS_MAX)
		return false;
	*table = (struct elf_table){ file, symbols, &file->sections[symbols->sh_link].header };
	return true;
}

bool elf_table_symbol(const struct elf_table *table, struct elf_window *window, u64 index,
		      GElf_Sym *symbol)
{
	size_t size = symbol_size(table->file);
	u64 offset = table->symbols->sh_offset + index * size;
	Elf32_Sym narrow;

	if ((index + 1) * size > table->symbols->sh_size)
		return false;
	if (elf_file_is_64(table->file))
		return elf_window_read(window, offset, symbol, sizeof(*symbol));
	if (!elf_window_read(window, offset, &narrow, sizeof(narrow)))
		return false;
	*symbol = (GElf_Sym){ .st_name = narrow.st_name,
			      .st_info = narrow.st_info,
			      .st_shndx = narrow.st_shndx,
			      .st_value = narrow.st_value,
			      .st_size = narrow.st_size };
	return true;
}

/* How much of its section lies from the symbol on, or 0 if that is not code. */
static u64 room_of(const struct elf_file *file, const GElf_Sym *symbol)
{
	const GElf_Shdr *section;
	u64 within;

	if (symbol->st_shndx >= file->section_count)
		return 0;
	section = &file->sections[symbol->st_shndx].header;
	within = symbol->st_value - section->sh_addr;
	if (!(section->sh_flags & SHF_EXECINSTR) || within >= section->sh_size)
		return 0;
	return section->sh_size - within;
}

/* Tools leave marks of their own in code, such as ARM's "$x" and ".Lloop". */
static bool is_mark(const struct elf_table *table, struct elf_window *names, u32 index)
{
	const char *name = elf_window_string(names, table->strings, index);

	return !name || *name == '$' || *name == '.';
}

int elf_table_walk(const struct elf_table *table, elf_visit *visit, void *context)
{
	struct elf_window window = { table->file->fd }, names = { table->file->fd };
	size_t untyped = 0;
	GElf_Sym symbol;
	int ret = 0;

	for (u64 i = 0; !ret && elf_table_symbol(table, &window, i, &symbol); i++) {
		struct elf_function function = { symbol.st_value, symbol.st_size, symbol.st_name,
						 ELF_SIZED, GELF_ST_TYPE(symbol.st_info) };
		u64 room = room_of(table->file, &symbol);

		if (!room || !symbol.st_name)
			continue;
		if (function.type == STT_NOTYPE) {
			if (untyped++ >= UNTYPED_MAX || is_mark(table, &names, symbol.st_name))
				continue;
		} else if (function.type != STT_FUNC && function.type != STT_GNU_IFUNC) {
			continue;
		}
		if (!function.size) {
			function.kind = ELF_UNSIZED;
			function.size = room;
		}
		ret = visit(&function, context);
	}
	return ret;
}
