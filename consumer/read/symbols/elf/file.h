/* SPDX-License-Identifier: MIT */
/*
 * An ELF file that anybody may have written. libelf reads its headers. It would read a section
 * whole, whatever its size, so contents are read through a small window instead.
 */
#ifndef RUBATO_ELF_FILE_H
#define RUBATO_ELF_FILE_H

#include <gelf.h>
#include <string.h>

#include "consumer/base/cleanup.h"
#include "consumer/read/symbols/elf/build_id.h"

#define ELF_CODE_MAX 8

struct elf_file {
	int fd;
	Elf *elf;
	GElf_Ehdr header;
	GElf_Phdr code[ELF_CODE_MAX]; /* the executable segments */
	size_t code_count;
	char build_id[BUILD_ID_SIZE]; /* empty if it has none */
	size_t section_count;
	struct elf_section {
		GElf_Shdr header;
		char name[24]; /* cut short */
	} sections[];
};

/* Keeps a copy of the descriptor. ENOEXEC: it is no ELF file of this machine's byte order. */
int elf_file_read(int fd, struct elf_file **file);
/* Opens nothing but a regular file. With a `root` other than -1, no link leads out of that. */
int elf_file_open(int root, const char *path, struct elf_file **file);
/* Lets go of the descriptor. The headers stay. */
void elf_file_detach(struct elf_file *file);
void elf_file_close(struct elf_file *file);
DEFINE_CLEANUP(struct elf_file *, elf_file_close)

/* The first of that name or type, if the file has its contents; or NULL. */
const GElf_Shdr *elf_file_section(const struct elf_file *file, const char *name);
const GElf_Shdr *elf_file_section_of_type(const struct elf_file *file, u32 type);
bool elf_file_segment(const struct elf_file *file, u32 type, GElf_Phdr *segment);

/* Between the two for code. False if the file has no code there. */
bool elf_file_offset(const struct elf_file *file, u64 address, u64 *offset);
bool elf_file_address(const struct elf_file *file, u64 offset, u64 *address);

static inline bool elf_file_is_64(const struct elf_file *file)
{
	return file->header.e_ident[EI_CLASS] == ELFCLASS64;
}

#define ELF_WINDOW_SIZE 8192
#define ELF_STRING_MAX 4096 /* longer ones are cut */

/* Starts with only `fd` set. */
struct elf_window {
	int fd;
	u64 start;
	size_t length;
	char bytes[ELF_WINDOW_SIZE];
};

bool elf_window_read_slow(struct elf_window *window, u64 offset, void *to, size_t size);

/* False if the file does not have that many bytes there. Inline, since most reads are tiny. */
static inline bool elf_window_read(struct elf_window *window, u64 offset, void *to, size_t size)
{
	u64 at = offset - window->start;

	if (at >= window->length || size > window->length - at)
		return elf_window_read_slow(window, offset, to, size);
	memcpy(to, window->bytes + at, size);
	return true;
}

/* A string of a string table, valid until the window is used again; or NULL. */
const char *elf_window_string(struct elf_window *window, const GElf_Shdr *table, u64 index);

#endif
