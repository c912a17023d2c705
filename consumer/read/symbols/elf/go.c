// SPDX-License-Identifier: MIT
/*
 * A stripped Go program has neither symbols nor unwind ranges, but its runtime needs a table of its
 * functions. This reads the form that Go has written since 1.18.
 */
#include "consumer/read/symbols/elf/functions.h"

#define MAGIC_1_18 0xfffffff0
#define MAGIC_1_20 0xfffffff1
#define FUNCTIONS_MAX (1 << 20)

struct head {
	u32 magic;
	u8 unused[3];
	u8 word_size;
};

/* The words after the head. From WORD_NAMES on they are offsets of the table's parts. */
enum {
	WORD_COUNT,
	WORD_FILE_COUNT,
	WORD_TEXT,
	WORD_NAMES,
	WORD_UNITS,
	WORD_FILES,
	WORD_LINES,
	WORD_LIST,
	WORDS
};

/* In the list, which goes by address. A function lasts to the start of the next. */
struct listed {
	u32 start;
	u32 description; /* from the list's start */
	u32 end;
};

struct description {
	u32 start;
	u32 name;
};

bool elf_go_find(const struct elf_file *file, struct elf_go_table *table)
{
	const GElf_Shdr *section = elf_file_section(file, ".gopclntab");
	struct elf_window window = { file->fd };
	u64 words[WORDS] = { 0 }, offset;
	struct head head;

	if (!section)
		section = elf_file_section(file, ".data.rel.ro.gopclntab");
	if (!section || !elf_window_read(&window, section->sh_offset, &head, sizeof(head)))
		return false;
	if ((head.magic != MAGIC_1_18 && head.magic != MAGIC_1_20) ||
	    head.word_size != (elf_file_is_64(file) ? 8 : 4))
		return false;
	for (size_t i = 0; i < WORDS; i++)
		if (!elf_window_read(&window,
				     section->sh_offset + sizeof(head) + i * head.word_size,
				     &words[i], head.word_size))
			return false;
	/* A linker may leave the address of the text for the loader to fill in. */
	if (!words[WORD_TEXT] || !elf_file_offset(file, words[WORD_TEXT], &offset))
		return false;
	if (words[WORD_COUNT] > FUNCTIONS_MAX || words[WORD_NAMES] > words[WORD_UNITS])
		return false;
	*table = (struct elf_go_table){
		.file = file,
		.strings = { .sh_type = SHT_STRTAB,
			     .sh_offset = section->sh_offset + words[WORD_NAMES],
			     .sh_size = words[WORD_UNITS] - words[WORD_NAMES] },
		.text = words[WORD_TEXT],
		.list = section->sh_offset + words[WORD_LIST],
		.count = words[WORD_COUNT],
	};
	return true;
}

int elf_go_walk(const struct elf_go_table *table, elf_visit *visit, void *context)
{
	struct elf_window list = { table->file->fd }, descriptions = { table->file->fd };
	int ret = 0;

	for (u64 i = 0; !ret && i < table->count; i++) {
		struct elf_function function = { .kind = ELF_SIZED, .type = STT_FUNC };
		struct description description;
		struct listed listed;

		if (!elf_window_read(&list, table->list + i * offsetof(struct listed, end), &listed,
				     sizeof(listed)) ||
		    !elf_window_read(&descriptions, table->list + listed.description, &description,
				     sizeof(description)))
			break;
		if (description.start != listed.start || listed.end <= listed.start)
			continue;
		function.address = table->text + listed.start;
		function.size = listed.end - listed.start;
		function.name = description.name;
		ret = visit(&function, context);
	}
	return ret;
}
