// SPDX-License-Identifier: MIT
#include "consumer/read/symbols/elf/file.h"

#include <fcntl.h>
#include <linux/openat2.h>
#include <string.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include "consumer/base/error.h"
#include "consumer/base/read_at.h"

/* A linked program has a few dozen of each, and libelf allocates for all that a file claims. */
#define SECTIONS_MAX 4096
#define SEGMENTS_MAX 256
#define NOTES_MAX 64 /* in one section or segment */
#define SHORT_STRING 512

static void move_window(struct elf_window *window, u64 offset, size_t size)
{
	window->start = offset;
	window->length = read_at(window->fd, window->bytes, size, offset);
}

static size_t window_holds(const struct elf_window *window, u64 offset)
{
	u64 at = offset - window->start;

	return at < window->length ? window->length - at : 0;
}

bool elf_window_read_slow(struct elf_window *window, u64 offset, void *to, size_t size)
{
	if (window_holds(window, offset) < size)
		move_window(window, offset, ELF_WINDOW_SIZE);
	if (window_holds(window, offset) < size)
		return false;
	if (size)
		memcpy(to, window->bytes + (offset - window->start), size);
	return true;
}

static const char *whole_string(const struct elf_window *window, u64 offset, u64 limit)
{
	size_t size = MIN(window_holds(window, offset), limit);
	const char *string;

	if (!size)
		return NULL;
	string = window->bytes + (offset - window->start);
	return memchr(string, '\0', size) ? string : NULL;
}

const char *elf_window_string(struct elf_window *window, const GElf_Shdr *table, u64 index)
{
	static const size_t sizes[] = { SHORT_STRING, ELF_STRING_MAX + 1 };
	u64 offset = table->sh_offset + index, limit = table->sh_size - index;
	const char *string;

	if (table->sh_type != SHT_STRTAB || index >= table->sh_size)
		return NULL;
	string = whole_string(window, offset, limit);
	for (size_t i = 0; !string && i < ARRAY_SIZE(sizes); i++) {
		move_window(window, offset, sizes[i]);
		string = whole_string(window, offset, limit);
	}
	if (string || MIN(window->length, limit) <= ELF_STRING_MAX)
		return string;
	window->bytes[--window->length] = '\0';
	return window->bytes;
}

/* A count that overflows its field is kept in the first section, and can be billions. */
static bool has_modest_header(int fd)
{
	union {
		Elf32_Ehdr narrow;
		Elf64_Ehdr wide;
	} header;
	size_t sections, segments;
	bool has_sections;

	if (read_at(fd, &header, sizeof(header), 0) != sizeof(header))
		return false;
	if (memcmp(&header, ELFMAG, SELFMAG) || header.wide.e_ident[EI_DATA] != ELFDATA2LSB)
		return false;
	if (header.wide.e_ident[EI_CLASS] == ELFCLASS64) {
		sections = header.wide.e_shnum;
		segments = header.wide.e_phnum;
		has_sections = header.wide.e_shoff;
	} else {
		sections = header.narrow.e_shnum;
		segments = header.narrow.e_phnum;
		has_sections = header.narrow.e_shoff;
	}
	return sections <= SECTIONS_MAX && segments <= SEGMENTS_MAX && (sections || !has_sections);
}

static void read_sections(struct elf_file *file, struct elf_window *window)
{
	const GElf_Shdr *names;

	for (size_t i = 0; i < file->section_count; i++)
		gelf_getshdr(elf_getscn(file->elf, i), &file->sections[i].header);
	if (file->header.e_shstrndx >= file->section_count)
		return;
	names = &file->sections[file->header.e_shstrndx].header;
	for (size_t i = 0; i < file->section_count; i++) {
		struct elf_section *section = &file->sections[i];
		const char *name = elf_window_string(window, names, section->header.sh_name);

		if (name)
			memcpy(section->name, name, strnlen(name, sizeof(section->name) - 1));
	}
}

static void read_notes(struct elf_file *file, struct elf_window *window, u64 start, u64 size,
		       u64 alignment)
{
	u8 id[BUILD_ID_SIZE / 2];
	struct {
		GElf_Nhdr header;
		char owner[sizeof(ELF_NOTE_GNU)];
	} note;
	u64 at = 0;

	alignment = alignment == 8 ? 8 : 4;
	for (int i = 0; i < NOTES_MAX && at < size && !*file->build_id; i++) {
		if (!elf_window_read(window, start + at, &note, sizeof(note)))
			return;
		at = roundup(at + sizeof(note.header) + note.header.n_namesz, alignment);
		if (note.header.n_type == NT_GNU_BUILD_ID && note.header.n_descsz <= sizeof(id) &&
		    !memcmp(note.owner, ELF_NOTE_GNU, sizeof(note.owner)) &&
		    elf_window_read(window, start + at, id, note.header.n_descsz))
			build_id_format(file->build_id, id, note.header.n_descsz);
		at = roundup(at + note.header.n_descsz, alignment);
	}
}

/* In a debug file only the sections say where the notes are, and a program may have no sections. */
static void read_headers(struct elf_file *file)
{
	struct elf_window window = { file->fd };
	GElf_Phdr segment;

	read_sections(file, &window);
	for (size_t i = 0; i < file->section_count; i++) {
		const GElf_Shdr *section = &file->sections[i].header;

		if (section->sh_type == SHT_NOTE)
			read_notes(file, &window, section->sh_offset, section->sh_size,
				   section->sh_addralign);
	}
	for (int i = 0; i < SEGMENTS_MAX && gelf_getphdr(file->elf, i, &segment); i++) {
		if (segment.p_type == PT_NOTE)
			read_notes(file, &window, segment.p_offset, segment.p_filesz,
				   segment.p_align);
		if (segment.p_type == PT_LOAD && segment.p_flags & PF_X &&
		    file->code_count < ELF_CODE_MAX)
			file->code[file->code_count++] = segment;
	}
}

DEFINE_CLEANUP(Elf *, elf_end)

int elf_file_read(int fd, struct elf_file **out)
{
	CLEANUP(close) int copy = fcntl(fd, F_DUPFD_CLOEXEC, 0);
	CLEANUP(elf_end) Elf *elf = NULL;
	struct elf_file *file;
	GElf_Ehdr header;
	size_t sections;

	if (copy < 0)
		return error_negative(-errno);
	if (!has_modest_header(copy))
		return -ENOEXEC;
	elf_version(EV_CURRENT);
	elf = elf_begin(copy, ELF_C_READ, NULL);
	if (!gelf_getehdr(elf, &header) || elf_getshdrnum(elf, &sections) ||
	    sections > SECTIONS_MAX)
		return -ENOEXEC;
	file = calloc(1, sizeof(*file) + sections * sizeof(*file->sections));
	if (!file)
		return -ENOMEM;
	file->fd = TAKE_FD(copy);
	file->elf = TAKE(elf);
	file->header = header;
	file->section_count = sections;
	read_headers(file);
	*out = file;
	return 0;
}

static int locate(int root, const char *path)
{
	struct open_how how = { .flags = O_PATH | O_CLOEXEC,
				.resolve = RESOLVE_IN_ROOT | RESOLVE_NO_MAGICLINKS };

	if (root < 0)
		return open(path, O_PATH | O_CLOEXEC);
	return syscall(SYS_openat2, root, path, &how, sizeof(how));
}

/* Opening a device or a FIFO could do anything, so this looks first. */
int elf_file_open(int root, const char *path, struct elf_file **file)
{
	CLEANUP(close) int place = locate(root, path);
	CLEANUP(close) int fd = -1;
	struct stat status;
	char link[32];

	if (place < 0 || fstat(place, &status))
		return error_negative(-errno);
	if (!S_ISREG(status.st_mode))
		return -ENOEXEC;
	snprintf(link, sizeof(link), "/proc/self/fd/%d", place);
	fd = open(link, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
	if (fd < 0)
		return error_negative(-errno);
	return elf_file_read(fd, file);
}

void elf_file_detach(struct elf_file *file)
{
	elf_cntl(file->elf, ELF_C_FDDONE);
	close(TAKE_FD(file->fd));
}

void elf_file_close(struct elf_file *file)
{
	if (!file)
		return;
	elf_end(file->elf);
	if (file->fd >= 0)
		close(file->fd);
	free(file);
}

const GElf_Shdr *elf_file_section(const struct elf_file *file, const char *name)
{
	for (size_t i = 0; i < file->section_count; i++)
		if (file->sections[i].header.sh_type != SHT_NOBITS &&
		    !strcmp(file->sections[i].name, name))
			return &file->sections[i].header;
	return NULL;
}

const GElf_Shdr *elf_file_section_of_type(const struct elf_file *file, u32 type)
{
	for (size_t i = 0; i < file->section_count; i++)
		if (file->sections[i].header.sh_type == type)
			return &file->sections[i].header;
	return NULL;
}

bool elf_file_segment(const struct elf_file *file, u32 type, GElf_Phdr *segment)
{
	for (int i = 0; i < SEGMENTS_MAX && gelf_getphdr(file->elf, i, segment); i++)
		if (segment->p_type == type)
			return true;
	return false;
}

bool elf_file_offset(const struct elf_file *file, u64 address, u64 *offset)
{
	for (const GElf_Phdr *at = file->code; at < file->code + file->code_count; at++) {
		if (address - at->p_vaddr < at->p_filesz) {
			*offset = address - at->p_vaddr + at->p_offset;
			return true;
		}
	}
	return false;
}

bool elf_file_address(const struct elf_file *file, u64 offset, u64 *address)
{
	for (const GElf_Phdr *at = file->code; at < file->code + file->code_count; at++) {
		if (offset - at->p_offset < at->p_filesz) {
			*address = offset - at->p_offset + at->p_vaddr;
			return true;
		}
	}
	return false;
}
