// SPDX-License-Identifier: MIT
#include "consumer/read/symbols/binary.h"

struct whole {
	struct binary binary;
	struct binary_symbol *symbols;
	size_t count;
	struct binary_file {
		int fd;
		struct Elf *elf;
	} files[2];
};

#ifdef HAVE_ELF
#include <fcntl.h>
#include <gelf.h>
#include <limits.h>
#include <sys/stat.h>

#include "consumer/base/array.h"

#define DEBUG_FOLDER "/usr/lib/debug/.build-id/"

/* Opening a device or a FIFO could do anything, so this looks first. */
static int open_file(const char *path, struct binary_file *file)
{
	CLEANUP(close) int place = open(path, O_PATH | O_CLOEXEC);
	struct stat status;
	char link[32];

	if (place < 0 || fstat(place, &status))
		return error_negative(-errno);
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
static u64 offset_of(const struct whole *binary, u64 address)
{
	GElf_Phdr segment;

	for (int i = 0; gelf_getphdr(binary->files[0].elf, i, &segment); i++)
		if (segment.p_type == PT_LOAD && segment.p_flags & PF_X &&
		    address - segment.p_vaddr < segment.p_filesz)
			return address - segment.p_vaddr + segment.p_offset;
	return 0;
}

static int add_symbols(struct whole *binary, Elf *elf, Elf_Data *data, size_t names)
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

int binary_build_id(int fd, char id[BUILD_ID_SIZE])
{
	Elf *elf = (elf_version(EV_CURRENT), elf_begin(fd, ELF_C_READ, NULL));
	int ret = elf_kind(elf) == ELF_K_ELF ? -ENODATA : -ENOEXEC;
	GElf_Phdr segment;

	for (int i = 0; ret && gelf_getphdr(elf, i, &segment); i++) {
		size_t next = 0, name, at;
		Elf_Data *notes;
		GElf_Nhdr note;

		if (segment.p_type != PT_NOTE || segment.p_filesz > 65536)
			continue;
		notes = elf_getdata_rawchunk(elf, segment.p_offset, segment.p_filesz, ELF_T_NHDR);
		while (ret && (next = gelf_getnote(notes, next, &note, &name, &at))) {
			if (note.n_type != NT_GNU_BUILD_ID || note.n_descsz < 2 ||
			    note.n_descsz > BUILD_ID_SIZE / 2)
				continue;
			for (size_t j = 0; j < note.n_descsz; j++)
				sprintf(id + 2 * j, "%02x", ((const u8 *)notes->d_buf)[at + j]);
			ret = 0;
		}
	}
	elf_end(elf);
	return ret;
}

static void open_debug_file(struct whole *binary)
{
	const char *id = binary->binary.build_id;
	char path[PATH_MAX];

	snprintf(path, sizeof(path), DEBUG_FOLDER "%.2s/%s.debug", id, id + 2);
	if (binary->files[1].fd < 0)
		open_file(path, &binary->files[1]);
}

static int read_sections(struct whole *binary, Elf *elf)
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
			open_debug_file(binary);
		else if (!strcmp(name, ".go.buildinfo") || !strcmp(name, ".note.go.buildid") ||
			 strstr(name, ".gopclntab"))
			binary->binary.is_go = true;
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

int binary_read(int fd, const struct binary_place *where, struct binary **out, struct error *error)
{
	struct whole *binary = malloc(sizeof(*binary));
	CLEANUP(binary_close) struct binary *owner = (struct binary *)binary;
	GElf_Ehdr header;
	int ret = 0;

	if (!binary)
		return error_no_memory(error);
	*binary = (struct whole){ .files = { { fcntl(fd, F_DUPFD_CLOEXEC, 0) }, { -1 } } };
	if (binary_build_id(fd, owner->build_id) == -ENOEXEC)
		return error_set(error, -ENOEXEC, "%s is not an ELF program or library",
				 where->path);
	owner->fd = binary->files[0].fd;
	owner->elf = binary->files[0].elf = elf_begin(owner->fd, ELF_C_READ, NULL);
	for (size_t i = 0; !ret && i < ARRAY_SIZE(binary->files); i++)
		ret = read_sections(binary, binary->files[i].elf);
	if (ret)
		return error_errno(error, ret, "cannot read %s", where->path);
	if (gelf_getehdr(owner->elf, &header))
		owner->entry = offset_of(binary, header.e_entry);
	if (binary->count)
		qsort(binary->symbols, binary->count, sizeof(*binary->symbols), compare_symbols);
	*out = TAKE(owner);
	return 0;
}

int binary_open(const char *path, struct binary **binary, struct error *error)
{
	struct binary_file file = { -1 };
	int ret = open_file(path, &file);

	if (ret == -ENOEXEC)
		error_set(error, ret, "%s is not an ELF program or library", path);
	else if (ret)
		error_errno(error, ret, "cannot read %s", path);
	else
		ret = binary_read(file.fd, &(struct binary_place){ path, -1 }, binary, error);
	elf_end(file.elf);
	cleanup_close(&file.fd);
	return ret;
}

void binary_close(struct binary *owner)
{
	struct whole *binary = (struct whole *)owner;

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
int binary_open(const char *path, struct binary **binary, struct error *error)
{
	return error_set(error, -EOPNOTSUPP, "cannot read %s: Rubato was built without libelf",
			 path);
}

int binary_read(int fd, const struct binary_place *where, struct binary **binary,
		struct error *error)
{
	return binary_open(where->path, binary, error);
}

int binary_build_id(int fd, char id[BUILD_ID_SIZE])
{
	return -EOPNOTSUPP;
}

void binary_close(struct binary *binary)
{
}
#endif

int binary_for_each(struct binary *owner, binary_visit *visit, void *context)
{
	const struct whole *binary = (struct whole *)owner;
	int ret = 0;

	for (size_t i = 0; !ret && i < binary->count; i++)
		ret = visit(&binary->symbols[i], context);
	return ret;
}

const struct binary_symbol *binary_find(struct binary *owner, u64 offset)
{
	const struct whole *binary = (struct whole *)owner;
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
