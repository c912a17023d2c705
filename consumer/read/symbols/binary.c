// SPDX-License-Identifier: MIT
#include "consumer/read/symbols/binary.h"

#ifdef HAVE_ELF
#include <fcntl.h>
#include <gelf.h>
#include <limits.h>
#include <sys/stat.h>

#include "consumer/base/array.h"

#define DEBUG_FOLDER "/usr/lib/debug/.build-id/"
#define BUILD_ID_MAX 64

/* Opening a device or a FIFO could do anything, so this looks first. */
static int open_file(const char *path, u64 inode, struct binary_file *file)
{
	CLEANUP(close) int place = open(path, O_PATH | O_CLOEXEC);
	struct stat status;
	char link[32];

	if (place < 0 || fstat(place, &status))
		return error_negative(-errno);
	/* An overlay may use the upper bits for itself. */
	if (inode && (u32)status.st_ino != (u32)inode)
		return -ESTALE;
	if (!S_ISREG(status.st_mode))
		return -ENOEXEC;
	snprintf(link, sizeof(link), "/proc/self/fd/%d", place);
	file->fd = open(link, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
	if (file->fd < 0)
		return error_negative(-errno);
	elf_version(EV_CURRENT);
	file->elf = elf_begin(file->fd, ELF_C_READ, NULL);
	return elf_kind(file->elf) == ELF_K_ELF ? 0 : -ENOEXEC;
}

/* Returns 0 for an address that is not in the file's code. */
static u64 offset_of(const struct binary *binary, u64 address)
{
	GElf_Phdr segment;

	for (int i = 0; gelf_getphdr(binary->files[0].elf, i, &segment); i++)
		if (segment.p_type == PT_LOAD && segment.p_flags & PF_X &&
		    address - segment.p_vaddr < segment.p_filesz)
			return address - segment.p_vaddr + segment.p_offset;
	return 0;
}

static int add_symbols(struct binary *binary, Elf *elf, Elf_Data *data, size_t names)
{
	GElf_Sym symbol;

	for (int i = 0; gelf_getsym(data, i, &symbol); i++) {
		int type = GELF_ST_TYPE(symbol.st_info);
		struct binary_symbol found = { .size = symbol.st_size,
					       .indirect = type == STT_GNU_IFUNC };

		if ((type != STT_FUNC && !found.indirect) || symbol.st_shndx == SHN_UNDEF)
			continue;
		found.name = elf_strptr(elf, names, symbol.st_name);
		found.offset = offset_of(binary, symbol.st_value);
		if (!found.name || !*found.name || !found.offset)
			continue;
		if (array_grow(&binary->symbols, binary->count, sizeof(found)))
			return -ENOMEM;
		binary->symbols[binary->count++] = found;
	}
	return 0;
}

static void open_debug_file(struct binary *binary, Elf_Data *notes)
{
	char path[sizeof(DEBUG_FOLDER "/.debug") + 2 * (size_t)BUILD_ID_MAX];
	char *end = stpcpy(path, DEBUG_FOLDER);
	size_t name, id;
	GElf_Nhdr note;

	if (binary->files[1].fd >= 0 || !gelf_getnote(notes, 0, &note, &name, &id) ||
	    note.n_type != NT_GNU_BUILD_ID || note.n_descsz > BUILD_ID_MAX)
		return;
	for (size_t i = 0; i < note.n_descsz; i++)
		end += sprintf(end, i == 1 ? "/%02x" : "%02x", ((const u8 *)notes->d_buf)[id + i]);
	stpcpy(end, ".debug");
	open_file(path, 0, &binary->files[1]);
}

static int read_sections(struct binary *binary, Elf *elf)
{
	Elf_Scn *section = NULL;
	size_t names = 0;
	GElf_Shdr header;
	int ret = 0;

	elf_getshdrstrndx(elf, &names);
	while (!ret && (section = elf_nextscn(elf, section)) && gelf_getshdr(section, &header)) {
		const char *name = elf_strptr(elf, names, header.sh_name) ?: "";

		if (header.sh_type == SHT_SYMTAB || header.sh_type == SHT_DYNSYM)
			ret = add_symbols(binary, elf, elf_getdata(section, NULL), header.sh_link);
		else if (!strcmp(name, ".note.gnu.build-id"))
			open_debug_file(binary, elf_getdata(section, NULL));
		else if (!strcmp(name, ".go.buildinfo") || !strcmp(name, ".note.go.buildid") ||
			 strstr(name, ".gopclntab"))
			binary->is_go = true;
	}
	return ret;
}

static int compare_symbols(const void *left, const void *right)
{
	const struct binary_symbol *a = left, *b = right;

	if (a->offset != b->offset)
		return a->offset < b->offset ? -1 : 1;
	return (int)strspn(a->name, "_") - (int)strspn(b->name, "_") ?:
		       (int)strlen(a->name) - (int)strlen(b->name)   ?:
								       strcmp(a->name, b->name);
}

int binary_open(const char *path, u64 inode, struct binary **out, struct error *error)
{
	CLEANUP(binary_close) struct binary *binary = malloc(sizeof(*binary));
	GElf_Ehdr header;
	int ret;

	if (!binary)
		return error_no_memory(error);
	*binary = (struct binary){ .files = { { -1 }, { -1 } } };
	ret = open_file(path, inode, &binary->files[0]);
	if (ret == -ENOEXEC)
		return error_set(error, ret, "%s is not an ELF program or library", path);
	for (size_t i = 0; !ret && i < ARRAY_SIZE(binary->files); i++)
		ret = read_sections(binary, binary->files[i].elf);
	if (ret)
		return error_errno(error, ret, "cannot read %s", path);
	if (gelf_getehdr(binary->files[0].elf, &header))
		binary->entry = offset_of(binary, header.e_entry);
	if (binary->count)
		qsort(binary->symbols, binary->count, sizeof(*binary->symbols), compare_symbols);
	*out = TAKE(binary);
	return 0;
}

void binary_close(struct binary *binary)
{
	if (!binary)
		return;
	for (size_t i = 0; i < ARRAY_SIZE(binary->files); i++) {
		elf_end(binary->files[i].elf);
		cleanup_close(&binary->files[i].fd);
	}
	free(binary->symbols);
	free(binary);
}
#else
int binary_open(const char *path, u64 inode, struct binary **binary, struct error *error)
{
	return error_set(error, -EOPNOTSUPP, "cannot read %s: Rubato was built without libelf",
			 path);
}

void binary_close(struct binary *binary)
{
}
#endif

const struct binary_symbol *binary_find(const struct binary *binary, u64 offset)
{
	size_t low = 0, high = binary->count;
	const struct binary_symbol *found;

	while (low < high) {
		size_t middle = low + (high - low) / 2;

		if (binary->symbols[middle].offset <= offset)
			low = middle + 1;
		else
			high = middle;
	}
	if (!low)
		return NULL;
	for (found = &binary->symbols[low - 1];
	     found > binary->symbols && found[-1].offset == found->offset;)
		found--;
	return offset - found->offset < found->size ? found : NULL;
}
