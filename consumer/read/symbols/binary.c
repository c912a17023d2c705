// SPDX-License-Identifier: MIT
#include "consumer/read/symbols/binary.h"

#ifdef HAVE_ELF
#include <string.h>

#include "consumer/read/symbols/elf/index.h"
#include "consumer/read/symbols/elf/separate.h"

struct opened {
	struct binary binary;
	struct elf_file *file;
	struct elf_file *debug; /* or NULL */
	struct elf_index *index;
	struct binary_symbol found;
};

static bool is_go(const struct elf_file *file)
{
	for (size_t i = 0; i < file->section_count; i++) {
		const char *name = file->sections[i].name;

		if (!strcmp(name, ".go.buildinfo") || !strcmp(name, ".note.go.buildid") ||
		    strstr(name, ".gopclntab"))
			return true;
	}
	return false;
}

/* Takes the file over, even if it fails. */
static int adopt(struct elf_file *file, const struct binary_place *where, struct binary **out)
{
	struct opened *opened = calloc(1, sizeof(*opened));
	CLEANUP(binary_close) struct binary *binary = (struct binary *)opened;

	if (!opened) {
		elf_file_close(file);
		return -ENOMEM;
	}
	opened->file = file;
	*binary = (struct binary){ file->fd, file->elf, .is_go = is_go(file) };
	strcpy(binary->build_id, file->build_id);
	elf_file_offset(file, file->header.e_entry, &binary->entry);
	opened->debug = elf_find_separate(file, where->root, where->path);
	opened->index = elf_index_new(file, opened->debug, ELF_INDEX_MODEST);
	if (!opened->index)
		return -ENOMEM;
	*out = TAKE(binary);
	return 0;
}

static int describe(int code, const char *path, struct error *error)
{
	if (code == -ENOEXEC)
		return error_set(error, code, "%s is not an ELF program or library", path);
	return error_errno(error, code, "cannot read %s", path);
}

int binary_read(int fd, const struct binary_place *where, struct binary **binary,
		struct error *error)
{
	struct elf_file *file;
	int ret = elf_file_read(fd, &file);

	if (!ret)
		ret = adopt(file, where, binary);
	return ret ? describe(ret, where->path, error) : 0;
}

int binary_open(const char *path, struct binary **binary, struct error *error)
{
	struct elf_file *file;
	int ret = elf_file_open(-1, path, &file);

	if (!ret)
		ret = adopt(file, &(struct binary_place){ path, -1 }, binary);
	return ret ? describe(ret, path, error) : 0;
}

void binary_close(struct binary *binary)
{
	struct opened *opened = (struct opened *)binary;

	if (!opened)
		return;
	elf_index_free(opened->index);
	elf_file_close(opened->debug);
	elf_file_close(opened->file);
	free(opened);
}

int binary_build_id(int fd, char id[BUILD_ID_SIZE])
{
	CLEANUP(elf_file_close) struct elf_file *file = NULL;
	int ret = elf_file_read(fd, &file);

	if (ret)
		return ret;
	if (!*file->build_id)
		return -ENODATA;
	strcpy(id, file->build_id);
	return 0;
}

const struct binary_symbol *binary_find(struct binary *binary, u64 offset)
{
	struct opened *opened = (struct opened *)binary;
	struct elf_found found;
	u64 address;

	if (!elf_file_address(opened->file, offset, &address) ||
	    !elf_index_find(opened->index, address, &found))
		return NULL;
	opened->found = (struct binary_symbol){ found.name, offset - (address - found.address),
						found.size, found.indirect };
	return &opened->found;
}

struct listing {
	const struct elf_file *program;
	binary_visit *visit;
	void *context;
	struct elf_table table;
	struct elf_window names;
};

static int list_function(const struct elf_function *function, void *context)
{
	struct listing *listing = context;
	struct binary_symbol symbol = { .indirect = function->type == STT_GNU_IFUNC };

	if (!elf_file_offset(listing->program, function->address, &symbol.offset))
		return 0;
	symbol.name = elf_window_string(&listing->names, listing->table.strings, function->name);
	if (!symbol.name || !*symbol.name)
		return 0;
	if (function->kind == ELF_SIZED)
		symbol.size = function->size;
	return listing->visit(&symbol, listing->context);
}

static int list_table(struct listing *listing, const struct elf_file *file, u32 type)
{
	if (!elf_table_find(file, type, &listing->table))
		return 0;
	listing->names = (struct elf_window){ file->fd };
	return elf_table_walk(&listing->table, list_function, listing);
}

int binary_for_each(struct binary *binary, binary_visit *visit, void *context)
{
	const struct opened *opened = (struct opened *)binary;
	struct listing listing = { opened->file, visit, context };
	int ret = list_table(&listing, opened->file, SHT_DYNSYM);

	return ret ?: list_table(&listing, opened->debug ?: opened->file, SHT_SYMTAB);
}
#else
int binary_open(const char *path, struct binary **binary, struct error *error)
{
	error_set(error, -EOPNOTSUPP, "cannot read %s: Rubato was built without libelf", path);
	return error_remedy(error, "install libelf-dev and build it with -Delf=enabled");
}

int binary_read(int fd, const struct binary_place *where, struct binary **binary,
		struct error *error)
{
	return binary_open(where->path, binary, error);
}

void binary_close(struct binary *binary)
{
}

int binary_build_id(int fd, char id[BUILD_ID_SIZE])
{
	return -EOPNOTSUPP;
}

const struct binary_symbol *binary_find(struct binary *binary, u64 offset)
{
	return NULL;
}

int binary_for_each(struct binary *binary, binary_visit *visit, void *context)
{
	return 0;
}
#endif
