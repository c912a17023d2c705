/* SPDX-License-Identifier: MIT */
/* The places in which a file lists its functions. What is damaged or too large lists none. */
#ifndef RUBATO_ELF_FUNCTIONS_H
#define RUBATO_ELF_FUNCTIONS_H

#include "consumer/read/symbols/elf/file.h"

/* The most telling first. */
enum elf_function_kind {
	ELF_SIZED, /* a symbol with a size */
	ELF_UNSIZED, /* a symbol without: its size is the rest of its section */
	ELF_FRAME, /* an entry of .eh_frame, which is for one function */
	ELF_INDEXED, /* an entry of .ARM.exidx, which neighbours share if they unwind alike */
};

struct elf_function {
	u64 address;
	u64 size;
	u32 name; /* in its table's strings */
	u8 kind;
	u8 type; /* a symbol's, such as STT_FUNC */
	u64 entry; /* the address of its entry in .eh_frame */
};

/* The first visit that does not return 0 ends a walk, and gives its result. */
typedef int elf_visit(const struct elf_function *function, void *context);

struct elf_table {
	const struct elf_file *file;
	const GElf_Shdr *symbols;
	const GElf_Shdr *strings;
};

/* SHT_SYMTAB or SHT_DYNSYM. False if the file has none. */
bool elf_table_find(const struct elf_file *file, u32 type, struct elf_table *table);
bool elf_table_symbol(const struct elf_table *table, struct elf_window *window, u64 index,
		      GElf_Sym *symbol);
/* The address of a function in ARM's Thumb code is odd. */
int elf_table_walk(const struct elf_table *table, elf_visit *visit, void *context);

/* The table that Go's runtime keeps of its functions. Only `strings` is for others. */
struct elf_go_table {
	const struct elf_file *file;
	GElf_Shdr strings;
	u64 text; /* the address from which functions count */
	u64 list; /* an offset in the file */
	u64 count;
};

/* False if the file has none that this can read. */
bool elf_go_find(const struct elf_file *file, struct elf_go_table *table);
int elf_go_walk(const struct elf_go_table *table, elf_visit *visit, void *context);

int elf_unwind_walk(const struct elf_file *file, elf_visit *visit, void *context);

/*
 * If the address is in a stub of the procedure linkage table, describes that and returns true.
 * Its name, among the dynamic symbols' strings, is that of the function it calls, or 0.
 */
bool elf_plt_find(const struct elf_table *dynamic, u64 address, struct elf_function *stub);

#endif
