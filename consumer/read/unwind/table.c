// SPDX-License-Identifier: MIT
#include "consumer/read/unwind/table.h"

#include "consumer/base/map.h"
#include "consumer/base/read_at.h"
#include "consumer/read/symbols/elf/file.h"
#include "consumer/read/unwind/cfi.h"
#include "consumer/read/unwind/exidx.h"

#define MEMORY_FOR_ADDRESS 96
#define MEMORY_FOR_SECTION 512
/* The code at a file's entry point has no caller, and often no rule that says so. */
#define ENTRY_CODE 128

#define VDSO_MAX (64 << 10)
/* On arm64's stack, from the start of a signal's frame to the registers x0 to x30, sp and pc. */
#define ARM64_SIGNAL_REGISTERS 312

struct unwind_table {
	struct elf_file *file; /* without its descriptor */
	struct cfi cfi;
	struct exidx exidx;
	u64 signal_return; /* its offset, if it has no rule of its own; or 0 */

	struct map rules; /* by offset, a pointer into `forms` */
	struct map forms; /* each distinct rule, as a key */
	size_t memory;
};

static const struct frame_rule unknown_rule;

/* One that is too large, or that the file does not hold, stays empty. */
static void read_section(struct unwind_table *table, const char *name, struct unwind_section *out)
{
	const GElf_Shdr *header = elf_file_section(table->file, name);
	CLEANUP(free) u8 *bytes = NULL;

	if (!header || header->sh_size > UNWIND_SECTION_MAX)
		return;
	bytes = malloc(header->sh_size);
	if (!bytes ||
	    read_at(table->file->fd, bytes, header->sh_size, header->sh_offset) != header->sh_size)
		return;
	*out = (struct unwind_section){ TAKE(bytes), header->sh_size, header->sh_addr };
	table->memory += out->size;
}

static bool is_arm(const struct unwind_table *table)
{
	return table->file->header.e_machine == EM_ARM;
}

static int read_sections(struct unwind_table *table)
{
	struct entries *entries = &table->cfi.entries;
	int ret;

	if (is_arm(table)) {
		read_section(table, ".ARM.exidx", &table->exidx.index);
		read_section(table, ".ARM.extab", &table->exidx.table);
		return 0;
	}
	table->cfi.machine = table->file->header.e_machine;
	read_section(table, ".eh_frame", &entries->frames);
	read_section(table, ".eh_frame_hdr", &entries->index);
	ret = entries_list(entries, table->file);
	if (entries->are_made)
		table->memory += entries->count * sizeof(*entries->places);
	return ret;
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
	int ret;

	if (!table)
		return -ENOMEM;
	table->rules.value_size = sizeof(struct frame_rule *);
	ret = elf_file_read(fd, &table->file);
	if (ret)
		return ret;
	table->memory = (table->file->section_count + 16) * MEMORY_FOR_SECTION;
	ret = read_sections(table);
	if (ret)
		return ret;
	if (table->file->header.e_machine == EM_AARCH64)
		find_signal_return(table, fd);
	elf_file_detach(table->file);
	*out = TAKE(table);
	return 0;
}

void unwind_table_free(struct unwind_table *table)
{
	if (!table)
		return;
	map_release(&table->rules);
	map_release(&table->forms);
	cfi_release(&table->cfi);
	free(table->exidx.index.bytes);
	free(table->exidx.table.bytes);
	elf_file_close(table->file);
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

static void make_rule(struct unwind_table *table, u64 offset, struct frame_rule *rule)
{
	u64 entry = table->file->header.e_entry & ~1ULL, address;

	/* From the byte before it, by which a return address is looked up, to its end. */
	if (table->signal_return && offset + 1 - table->signal_return <= 9) {
		make_signal_rule(rule);
		return;
	}
	if (!elf_file_address(table->file, offset, &address))
		return;
	if (is_arm(table))
		exidx_rule(&table->exidx, address, rule);
	else
		cfi_rule(&table->cfi, address, rule);
	if (rule->kind == FRAME_UNKNOWN && entry && address - entry < ENTRY_CODE)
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
	table->memory += MEMORY_FOR_ADDRESS;
	*kept = (const void *)form->key;
	return *kept;
}

size_t unwind_table_memory(const struct unwind_table *table)
{
	return table->memory + table->cfi.expression_bytes +
	       table->forms.count * sizeof(struct frame_rule) / 2;
}
