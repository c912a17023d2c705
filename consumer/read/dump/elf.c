// SPDX-License-Identifier: MIT
/*
 * ELF cores of a kernel. Only the program headers count, and little else in them can be trusted:
 * QEMU writes a wrong e_ehsize and unaligned segments, so libelf's checks would only be in the way.
 */
#include <elf.h>
#include <errno.h>
#include <sys/param.h>

#include "consumer/read/dump/format.h"

#define SEGMENTS_MAX (1U << 24)
#define NOTES_MAX (1U << 16) /* a few for each CPU */
#define INFO_NOTE "VMCOREINFO"

static bool is_wide(const Elf64_Ehdr *header)
{
	return header->e_ident[EI_CLASS] == ELFCLASS64;
}

/* Widens the fields that matter of a 32-bit header. */
static int read_header(const struct image *image, Elf64_Ehdr *header)
{
	Elf32_Ehdr narrow;
	int ret = image_read(image, 0, header, sizeof(*header));

	if (ret || is_wide(header))
		return ret;
	memcpy(&narrow, header, sizeof(narrow));
	header->e_phoff = narrow.e_phoff;
	header->e_shoff = narrow.e_shoff;
	header->e_phentsize = narrow.e_phentsize;
	header->e_phnum = narrow.e_phnum;
	return 0;
}

static int count_segments(const struct image *image, const Elf64_Ehdr *header, u32 *count)
{
	size_t field = is_wide(header) ? offsetof(Elf64_Shdr, sh_info) :
					 offsetof(Elf32_Shdr, sh_info);

	*count = header->e_phnum;
	if (*count != PN_XNUM)
		return 0;
	return image_read(image, header->e_shoff + field, count, sizeof(*count));
}

static int read_segment(const struct image *image, const Elf64_Ehdr *header, u32 index,
			Elf64_Phdr *segment)
{
	u64 offset = header->e_phoff + (u64)index * header->e_phentsize;
	Elf32_Phdr narrow;
	int ret;

	if (is_wide(header))
		return image_read(image, offset, segment, sizeof(*segment));
	ret = image_read(image, offset, &narrow, sizeof(narrow));
	if (ret)
		return ret;
	*segment = (Elf64_Phdr){
		.p_type = narrow.p_type,
		.p_offset = narrow.p_offset,
		.p_vaddr = narrow.p_vaddr,
		.p_paddr = narrow.p_paddr == UINT32_MAX ? UINT64_MAX : narrow.p_paddr,
		.p_filesz = narrow.p_filesz,
	};
	return 0;
}

static u64 padded(u32 size)
{
	return roundup((u64)size, 4);
}

static int find_info(struct dump *dump, const Elf64_Phdr *segment, u32 *budget)
{
	for (u64 at = 0; at < segment->p_filesz && !dump->info && *budget; --*budget) {
		struct {
			Elf64_Nhdr header;
			char name[sizeof(INFO_NOTE)];
		} note;

		if (image_read(&dump->image, segment->p_offset + at, &note, sizeof(note)) ||
		    !note.header.n_namesz)
			break;
		at += sizeof(note.header) + padded(note.header.n_namesz);
		if (!memcmp(note.name, INFO_NOTE, sizeof(note.name)))
			return dump_load_info(dump, segment->p_offset + at, note.header.n_descsz);
		at += padded(note.header.n_descsz);
	}
	return 0;
}

/* Beyond p_filesz lie the pages that makedumpfile left out. */
static int add_memory(struct dump *dump, const Elf64_Phdr *segment)
{
	u64 room = dump->image.size - MIN(dump->image.size, segment->p_offset);
	u64 stored = MIN(segment->p_filesz, room);

	/* /proc/kcore's vmalloc and module areas, whose pages are in its RAM segments too. */
	if (segment->p_paddr == UINT64_MAX)
		return 0;
	dump->truncated |= stored < segment->p_filesz;
	return extents_add(&dump->spaces[DUMP_PHYSICAL], segment->p_paddr, stored, segment->p_offset) ?:
		       extents_add(&dump->cut_off, segment->p_paddr + stored,
				   segment->p_filesz - stored, 0);
}

static int check_header(struct dump *dump, const Elf64_Ehdr *header, struct error *error)
{
	if (header->e_ident[EI_DATA] != ELFDATA2LSB)
		return dump_unsupported(error);
	if (header->e_type != ET_CORE)
		return dump_refuse(error, -ENOEXEC, "a program, not a crash dump",
				   "give the vmcore; no vmlinux is needed");
	if (header->e_machine == EM_X86_64)
		dump->machine = DUMP_X86_64;
	else if (header->e_machine == EM_AARCH64)
		dump->machine = DUMP_ARM64;
	else if (header->e_machine == EM_ARM)
		dump->machine = DUMP_ARM;
	else
		return dump_unsupported(error);
	if (header->e_phentsize != (is_wide(header) ? sizeof(Elf64_Phdr) : sizeof(Elf32_Phdr)))
		return -EBADMSG;
	return 0;
}

int elf_open(struct dump *dump, struct error *error)
{
	struct extents *physical = &dump->spaces[DUMP_PHYSICAL];
	u32 count, at_zero = 0, loads = 0, notes = NOTES_MAX;
	Elf64_Ehdr header;
	int ret;

	ret = read_header(&dump->image, &header) ?: check_header(dump, &header, error);
	ret = ret ?: count_segments(&dump->image, &header, &count);
	if (ret)
		return ret;
	if (count > SEGMENTS_MAX)
		return -EBADMSG;
	if ((u64)count * header.e_phentsize > dump->image.file_size)
		return -ENODATA;

	for (u32 i = 0; i < count; i++) {
		Elf64_Phdr segment;

		ret = read_segment(&dump->image, &header, i, &segment);
		if (!ret && segment.p_type == PT_NOTE)
			ret = find_info(dump, &segment, &notes);
		if (!ret && segment.p_type == PT_LOAD) {
			ret = add_memory(dump, &segment);
			loads++;
			at_zero += !segment.p_paddr;
		}
		if (ret)
			return ret;
	}
	if (loads > 1 && at_zero == loads)
		return dump_refuse(error, -ENOEXEC, "the core file of a process",
				   "give a kernel's vmcore");

	ret = extents_resolve(physical) ?: extents_resolve(&dump->cut_off);
	if (ret)
		return ret;
	/* Segments that share their bytes could make a small file take for ever to search. */
	return !loads || extents_size(physical) > dump->image.file_size ? -EBADMSG : 0;
}
