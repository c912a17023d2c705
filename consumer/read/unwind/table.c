// SPDX-License-Identifier: MIT
#include "consumer/read/unwind/table.h"

#include <gelf.h>

#include "consumer/base/map.h"
#include "consumer/base/read_at.h"
#include "consumer/read/unwind/cfi.h"
#include "consumer/read/unwind/exidx.h"

#define SEGMENTS_MAX 16
#define NAMES_MAX (1 << 20)
/* What libdw keeps for a function that it has looked at, and the map for an address. */
#define MEMORY_FOR_RULE 160
/* The code at a file's entry point has no caller, and often no rule that says so. */
#define ENTRY_CODE 128

#define VDSO_MAX (64 << 10)
/* On arm64's stack, from the start of a signal's frame to the registers x0 to x30, sp and pc. */
#define ARM64_SIGNAL_REGISTERS 312

struct segment {
	u64 offset;
	u64 size;
	u64 address;
};

struct section {
	Elf_Data *data;
	u64 address;
};

struct unwind_table {
	Elf *elf;
	Dwarf_CFI *cfi;
	struct exidx exidx;
	struct segment segments[SEGMENTS_MAX]; /* those with code */
	u32 segment_count;
	u64 entry;
	u64 signal_return; /* its offset, if it has no rule of its own; or 0 */

	struct map rules; /* by offset, a pointer into `forms` */
	struct map forms; /* each distinct rule, as a key */
	size_t memory;
};

static const struct frame_rule unknown_rule;

/* libelf allocates for each section at once, so a file that has an extended count is refused. */
static bool has_plain_header(int fd)
{
	union {
		Elf32_Ehdr narrow;
		Elf64_Ehdr wide;
	} header;

	if (read_at(fd, &header, sizeof(header), 0) != sizeof(header) ||
	    header.wide.e_ident[EI_DATA] != ELFDATA2LSB)
		return false;
	if (header.wide.e_ident[EI_CLASS] == ELFCLASS32)
		return header.narrow.e_phnum != PN_XNUM &&
		       (header.narrow.e_shnum || !header.narrow.e_shoff);
	return header.wide.e_phnum != PN_XNUM && (header.wide.e_shnum || !header.wide.e_shoff);
}

static void read_segments(struct unwind_table *table, int count)
{
	GElf_Phdr header;

	for (int i = 0; i < count && gelf_getphdr(table->elf, i, &header); i++)
		if (header.p_type == PT_LOAD && header.p_flags & PF_X &&
		    table->segment_count < SEGMENTS_MAX)
			table->segments[table->segment_count++] = (struct segment){
				header.p_offset, header.p_filesz, header.p_vaddr
			};
}

/* Returns false if the file has it twice, or too large. It may have none. */
static bool read_section(struct unwind_table *table, size_t names, const char *wanted,
			 struct section *section)
{
	*section = (struct section){ 0 };
	for (Elf_Scn *at = NULL; (at = elf_nextscn(table->elf, at));) {
		GElf_Shdr header;
		const char *name = gelf_getshdr(at, &header) ?
					   elf_strptr(table->elf, names, header.sh_name) :
					   NULL;

		if (!name || strcmp(name, wanted) != 0)
			continue;
		if (section->data || header.sh_size > UNWIND_SECTION_MAX)
			return false;
		*section = (struct section){ elf_rawdata(at, NULL), header.sh_addr };
		if (!section->data || !section->data->d_buf)
			return false;
		table->memory += header.sh_size;
	}
	return true;
}

static void read_cfi(struct unwind_table *table, size_t names)
{
	const u8 *identification = (const u8 *)elf_getident(table->elf, NULL);
	struct section frames, index;

	if (read_section(table, names, ".eh_frame", &frames) && frames.data &&
	    read_section(table, names, ".eh_frame_hdr", &index) &&
	    cfi_is_modest(identification, frames.data, index.data, frames.address - index.address))
		table->cfi = dwarf_getcfi_elf(table->elf);
}

static void read_arm_section(struct unwind_table *table, size_t names, const char *name,
			     struct exidx_section *out)
{
	struct section section;

	if (read_section(table, names, name, &section) && section.data)
		*out = (struct exidx_section){ section.data->d_buf, section.data->d_size,
					       section.address };
}

static void read_sections(struct unwind_table *table, const GElf_Ehdr *file)
{
	GElf_Shdr names;

	if (!gelf_getshdr(elf_getscn(table->elf, file->e_shstrndx), &names) ||
	    names.sh_size > NAMES_MAX || names.sh_flags & SHF_COMPRESSED)
		return;
	if (file->e_machine != EM_ARM) {
		read_cfi(table, file->e_shstrndx);
		return;
	}
	read_arm_section(table, file->e_shstrndx, ".ARM.exidx", &table->exidx.index);
	read_arm_section(table, file->e_shstrndx, ".ARM.extab", &table->exidx.table);
}

/* arm64's vDSO has no rule for the return from a signal. Unwinders know it by its instructions. */
static void find_signal_return(struct unwind_table *table, int fd)
{
	static const u32 instructions[] = { 0xd2801168, 0xd4000001 }; /* mov x8, #139; svc #0 */
	CLEANUP(free) u8 *bytes = malloc(VDSO_MAX);
	size_t size = bytes ? read_at(fd, bytes, VDSO_MAX, 0) : VDSO_MAX;
	const u8 *found;

	if (size == VDSO_MAX)
		return;
	found = memmem(bytes, size, instructions, sizeof(instructions));
	if (found)
		table->signal_return = found - bytes;
}

int unwind_table_read(int fd, struct unwind_table **out)
{
	CLEANUP(unwind_table_free) struct unwind_table *table = calloc(1, sizeof(*table));
	GElf_Ehdr file;

	if (!table)
		return -ENOMEM;
	table->rules.value_size = sizeof(struct frame_rule *);
	elf_version(EV_CURRENT);
	if (has_plain_header(fd))
		table->elf = elf_begin(fd, ELF_C_READ, NULL);
	if (!table->elf || !gelf_getehdr(table->elf, &file))
		return -ENOEXEC;
	table->entry = file.e_entry & ~1ULL;
	table->memory = (size_t)(file.e_shnum + 16) * 512;
	read_segments(table, file.e_phnum);
	read_sections(table, &file);
	if (file.e_machine == EM_AARCH64)
		find_signal_return(table, fd);
	elf_cntl(table->elf, ELF_C_FDDONE);
	*out = TAKE(table);
	return 0;
}

void unwind_table_free(struct unwind_table *table)
{
	if (!table)
		return;
	map_release(&table->rules);
	map_release(&table->forms);
	dwarf_cfi_end(table->cfi);
	elf_end(table->elf);
	free(table);
}

static void make_signal_rule(struct frame_rule *rule)
{
	rule->kind = FRAME_SIGNAL;
	rule->return_register = RULE_INTERRUPTED_AT;
	rule->base = (struct value_rule){ .source = VALUE_IN_REGISTER, .from = 31 };
	for (int number = 0; number < RULE_REGISTERS; number++)
		frame_rule_add_saved(rule, number, ARM64_SIGNAL_REGISTERS + 8 * number);
}

static void make_rule(const struct unwind_table *table, u64 offset, struct frame_rule *rule)
{
	const struct segment *segment = table->segments, *end = segment + table->segment_count;
	u64 address;

	/* From the byte before it, by which a return address is looked up, to its end. */
	if (table->signal_return && offset + 1 - table->signal_return <= 9) {
		make_signal_rule(rule);
		return;
	}
	while (segment < end && offset - segment->offset >= segment->size)
		segment++;
	if (segment == end)
		return;
	address = segment->address + (offset - segment->offset);
	if (table->cfi)
		cfi_rule(table->cfi, address, rule);
	else
		exidx_rule(&table->exidx, address, rule);
	if (rule->kind == FRAME_UNKNOWN && table->entry && address - table->entry < ENTRY_CODE)
		rule->kind = FRAME_OUTERMOST;
}

const struct frame_rule *unwind_table_rule(struct unwind_table *table, u64 offset)
{
	const struct frame_rule **kept = map_value(map_add(&table->rules, &offset, sizeof(offset)));
	struct map_entry *form;
	struct frame_rule rule;
	size_t size;

	if (!kept)
		return &unknown_rule;
	if (*kept)
		return *kept;
	memset(&rule, 0, sizeof(rule));
	make_rule(table, offset, &rule);
	size = offsetof(struct frame_rule, saved) + rule.count * sizeof(*rule.saved);
	form = map_add(&table->forms, &rule, size);
	if (!form)
		return &unknown_rule;
	table->memory += MEMORY_FOR_RULE;
	*kept = (const void *)form->key;
	return *kept;
}

size_t unwind_table_memory(const struct unwind_table *table)
{
	return table->memory + table->forms.count * sizeof(struct frame_rule) / 2;
}
