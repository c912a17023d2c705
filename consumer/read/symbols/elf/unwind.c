// SPDX-License-Identifier: MIT
/*
 * Where functions begin and end, from the tables that unwinding needs and stripping therefore keeps.
 * Only the heads of their entries are read.
 */
#include <string.h>
#include <sys/param.h>

#include "consumer/read/symbols/elf/functions.h"

#define ENTRIES_MAX (4 << 20)
#define COMMON_ENTRIES 64 /* that are remembered */
#define COMMON_READS_MAX (1 << 16)

/* How .eh_frame writes an address. */
enum {
	FORM_MASK = 0x0f,
	FORM_NATIVE = 0x00,
	FORM_U32 = 0x03,
	FORM_U64 = 0x04,
	FORM_S32 = 0x0b,
	FORM_S64 = 0x0c,
	FROM_HERE = 0x10,
	UNKNOWN_ENCODING = 0xff,
};

/* Reads on from `offset`. After a failure it gives zeros. */
struct cursor {
	const struct elf_file *file;
	u64 offset;
	u64 bias; /* from an offset to its address */
	bool failed;
	struct elf_window window;
};

static inline u64 take(struct cursor *cursor, size_t size)
{
	u64 value = 0;

	if (!cursor->failed && !elf_window_read(&cursor->window, cursor->offset, &value, size))
		cursor->failed = true;
	cursor->offset += size;
	return value;
}

static void skip_leb128(struct cursor *cursor)
{
	for (int i = 0; i < 10; i++)
		if (!(take(cursor, 1) & 0x80))
			return;
	cursor->failed = true;
}

static u64 take_number(struct cursor *cursor, u8 encoding)
{
	switch (encoding & FORM_MASK) {
	case FORM_NATIVE:
		return take(cursor, elf_file_is_64(cursor->file) ? 8 : 4);
	case FORM_U32:
		return take(cursor, 4);
	case FORM_S32:
		return (s32)take(cursor, 4);
	case FORM_U64:
	case FORM_S64:
		return take(cursor, 8);
	default:
		cursor->failed = true;
		return 0;
	}
}

static u64 take_address(struct cursor *cursor, u8 encoding)
{
	u64 here = cursor->offset + cursor->bias, address = take_number(cursor, encoding);

	if ((encoding & ~FORM_MASK) == FROM_HERE)
		address += here;
	else if (encoding & ~FORM_MASK)
		cursor->failed = true;
	return elf_file_is_64(cursor->file) ? address : (u32)address;
}

/* The encoding that a common entry (CIE) prescribes. Its letters say which data it has. */
static u8 read_encoding(const struct elf_file *file, u64 offset)
{
	struct cursor cursor = { file, offset + sizeof(u32), .window.fd = file->fd };
	char letters[8] = "";
	u8 version;

	if (take(&cursor, 4))
		return UNKNOWN_ENCODING;
	version = take(&cursor, 1);
	for (size_t i = 0; (letters[i] = take(&cursor, 1)); i++)
		if (i + 1 == sizeof(letters))
			return UNKNOWN_ENCODING;
	if (cursor.failed || (*letters && *letters != 'z'))
		return UNKNOWN_ENCODING;
	/* Two alignments, the register of the return address, and the data's length. */
	skip_leb128(&cursor);
	skip_leb128(&cursor);
	if (version == 1)
		take(&cursor, 1);
	else
		skip_leb128(&cursor);
	skip_leb128(&cursor);
	for (const char *letter = letters; *letter; letter++) {
		if (*letter == 'P') {
			take_number(&cursor, take(&cursor, 1));
		} else if (*letter == 'L') {
			take(&cursor, 1);
		} else if (*letter == 'R') {
			u8 encoding = take(&cursor, 1);

			return cursor.failed ? UNKNOWN_ENCODING : encoding;
		}
	}
	return FORM_NATIVE;
}

struct encodings {
	struct {
		u64 offset;
		u8 encoding;
	} known[COMMON_ENTRIES];
	size_t reads;
};

static u8 find_encoding(struct encodings *encodings, const struct elf_file *file, u64 offset)
{
	size_t slot;

	for (size_t i = 0; i < MIN(encodings->reads, COMMON_ENTRIES); i++)
		if (encodings->known[i].offset == offset)
			return encodings->known[i].encoding;
	if (encodings->reads == COMMON_READS_MAX)
		return UNKNOWN_ENCODING;
	slot = encodings->reads++ % COMMON_ENTRIES;
	encodings->known[slot].offset = offset;
	encodings->known[slot].encoding = read_encoding(file, offset);
	return encodings->known[slot].encoding;
}

/* Without sections, the table's own header says where it is, and an empty entry ends it. */
static bool find_frames(struct cursor *cursor, u64 *end)
{
	const GElf_Shdr *section = elf_file_section(cursor->file, ".eh_frame");
	GElf_Phdr header;
	u8 encoding;

	if (section) {
		cursor->offset = section->sh_offset;
		cursor->bias = section->sh_addr - section->sh_offset;
		*end = section->sh_offset + section->sh_size;
		return true;
	}
	if (cursor->file->section_count ||
	    !elf_file_segment(cursor->file, PT_GNU_EH_FRAME, &header))
		return false;
	cursor->offset = header.p_offset;
	cursor->bias = header.p_vaddr - header.p_offset;
	encoding = take(cursor, 4) >> 8;
	cursor->offset = take_address(cursor, encoding) - cursor->bias;
	*end = UINT64_MAX;
	return !cursor->failed;
}

static int walk_frames(const struct elf_file *file, elf_visit *visit, void *context)
{
	struct cursor cursor = { file, .window.fd = file->fd };
	struct encodings encodings = { 0 };
	int ret = 0;
	u64 end;

	if (!find_frames(&cursor, &end))
		return 0;
	for (size_t i = 0; !ret && i < ENTRIES_MAX && cursor.offset < end; i++) {
		struct elf_function function = { .entry = cursor.offset + cursor.bias,
						 .kind = ELF_FRAME };
		u64 length = take(&cursor, 4), body = cursor.offset;
		u64 back = take(&cursor, 4);

		if (!length || cursor.failed)
			break;
		if (back) {
			u8 encoding = find_encoding(&encodings, file, body - back);

			function.address = take_address(&cursor, encoding);
			function.size = take_number(&cursor, encoding);
		}
		if (function.size && !cursor.failed)
			ret = visit(&function, context);
		cursor.failed = false;
		cursor.offset = body + length;
	}
	return ret;
}

/* An entry is two words. The first is the distance to its code in 31 bits, which lasts to the next. */
static int walk_arm_index(const struct elf_file *file, elf_visit *visit, void *context)
{
	struct elf_function function = { .kind = ELF_INDEXED };
	struct cursor cursor = { file, .window.fd = file->fd };
	GElf_Phdr index;
	int ret = 0;

	if (file->header.e_machine != EM_ARM || !elf_file_segment(file, PT_ARM_EXIDX, &index))
		return 0;
	cursor.offset = index.p_offset;
	for (u64 i = 0; !ret && i < MIN(index.p_filesz / 8, ENTRIES_MAX); i++) {
		s32 distance = (s32)((u32)take(&cursor, 8) << 1) >> 1;
		u32 address = (index.p_vaddr + 8 * i + distance) & ~1U;

		if (cursor.failed)
			break;
		function.size = address - function.address;
		if (i && address > function.address)
			ret = visit(&function, context);
		function.address = address;
	}
	return ret;
}

int elf_unwind_walk(const struct elf_file *file, elf_visit *visit, void *context)
{
	int ret = walk_frames(file, visit, context);

	return ret ?: walk_arm_index(file, visit, context);
}
