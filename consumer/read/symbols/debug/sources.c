// SPDX-License-Identifier: MIT
#include "consumer/read/symbols/debug/sources.h"

#ifdef HAVE_DW
#include <elfutils/libdwelf.h>
#include <limits.h>
#include <pthread.h>
#include <sys/param.h>

#include "consumer/read/symbols/debug/finder.h"
#include "consumer/read/symbols/debug/lines.h"
#include "consumer/read/symbols/debug/server.h"
#include "consumer/read/symbols/demangle.h"
#include "consumer/read/symbols/elf/index.h"

/* What is known of one build id. */
struct source {
	bool sought;
	struct elf_file *file; /* NULL if none was found */
	bool has_code; /* it is the program itself, and no mere debug file */
	struct elf_index *index;
	Dwarf *dwarf;
	struct source *shared; /* where dwz has moved a part of its DWARF */
	struct lines *lines;
	struct map places; /* by address */
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct finder finder;
static struct map sources = { sizeof(struct source) }; /* by build id */
static struct map texts; /* so that equal ones have one address */
static struct map names = { sizeof(const char *) }; /* demangled, by mangled name */

int sources_start(char *const *folders, size_t count, void (*tell)(const char *text),
		  struct error *error)
{
	finder.tell = tell;
	for (size_t i = 0; i < count; i++)
		if (finder_add_folder(&finder, folders[i], error))
			return error_code(error);
	return count || server_is_named();
}

/* `link` is where a shared file was when it was made, or NULL. */
static struct source *find_source(const char *id, const char *name, const char *link)
{
	struct source *source = map_value(map_add(&sources, id, strlen(id)));

	if (!source || source->sought)
		return source;
	source->sought = true;
	source->places.value_size = sizeof(struct source_place *);
	source->file = finder_find(&finder, id, name);
	if (!source->file && link)
		source->file = finder_try(link, id);
	if (source->file)
		source->dwarf = dwarf_begin_elf(source->file->elf, DWARF_C_READ, NULL);
	return source;
}

/* Left to itself, libdw would open whatever is at the link's path, and believe it. */
static bool join_shared(struct source *source)
{
	char id[BUILD_ID_SIZE];
	const char *link;
	const void *bytes;
	ssize_t size = dwelf_dwarf_gnu_debugaltlink(source->dwarf, &link, &bytes);

	if (!size)
		return true;
	if (size < 0 || !build_id_format(id, bytes, size))
		return false;
	source->shared = find_source(id, link, link);
	if (!source->shared || !source->shared->dwarf || source->shared == source)
		return false;
	dwarf_setalt(source->dwarf, source->shared->dwarf);
	return true;
}

static void prepare(struct source *source, const char *name)
{
	char text[512];

	source->has_code = elf_file_section(source->file, ".text");
	source->index = elf_index_new(source->file, NULL, SIZE_MAX);
	if (!source->dwarf)
		return;
	if (join_shared(source)) {
		source->lines = lines_new(source->dwarf);
		return;
	}
	snprintf(text, sizeof(text),
		 "warning: no lines for %.400s: its debug file needs one from a .dwz folder", name);
	finder.tell(text);
}

/* Whether the mapping is all of this segment, in pages of some size. If so, *start is its first. */
static bool is_segment(const struct symbol_mapping *mapping, const GElf_Phdr *segment, u64 *start)
{
	for (u64 page = 4096; page <= 65536; page *= 4) {
		*start = segment->p_vaddr / page * page;
		if (roundup(segment->p_vaddr + segment->p_memsz, page) - *start == mapping->size)
			return true;
	}
	return false;
}

/*
 * A debug file keeps the segments' addresses and sizes, but not their offsets. The first starts with
 * the file, and a loader maps each of the others by itself, so its size tells which one it is.
 */
static bool find_address(const struct source *source, const struct symbol_mapping *mapping,
			 u64 offset, u64 *address)
{
	const struct elf_file *file = source->file;
	size_t matches = 0;
	GElf_Phdr first;
	u64 start;

	if (source->has_code)
		return elf_file_address(file, offset, address);
	if (elf_file_segment(file, PT_LOAD, &first) && first.p_flags & PF_X && !first.p_offset &&
	    offset < first.p_memsz) {
		*address = first.p_vaddr + offset;
		return true;
	}
	for (size_t i = 0; i < file->code_count; i++) {
		if (is_segment(mapping, &file->code[i], &start)) {
			*address = start + (offset - mapping->offset);
			matches++;
		}
	}
	return matches == 1;
}

static const char *keep_text(const char *text)
{
	const struct map_entry *entry = map_add(&texts, text, strnlen(text, SYMBOLS_NAME_MAX));

	return entry ? entry->key : NULL;
}

static const char *keep_name(const char *name)
{
	const char **kept = map_value(map_add(&names, name, strlen(name)));
	char buffer[DEMANGLED_SIZE];

	if (!kept)
		return NULL;
	if (!*kept)
		*kept = keep_text(demangle(name, DEMANGLE_NAME, buffer));
	return *kept;
}

/* libdw has already put the folder before some. */
static const char *keep_path(const char *folder, const char *file)
{
	char path[PATH_MAX];

	if (*file == '/' || !folder || *folder != '/')
		return keep_text(file);
	snprintf(path, sizeof(path), "%s/%s", folder, file);
	return keep_text(path);
}

static struct source_place *describe(struct source *source, u64 address)
{
	struct source_place places[LINES_PLACES_MAX] = { 0 }, *kept;
	const char *folder = NULL;
	struct elf_found found;
	size_t count = 1;

	if (source->lines)
		count = lines_find(source->lines, address, places, &folder);
	if (elf_index_find(source->index, address, &found)) {
		places[count - 1].function = found.name;
		places[count - 1].offset = address - found.address;
	}
	kept = calloc(count, sizeof(*kept));
	for (size_t i = 0; kept && i < count; i++) {
		kept[i] = places[i];
		if (kept[i].function)
			kept[i].function = keep_name(kept[i].function);
		if (kept[i].file)
			kept[i].file = keep_path(folder, kept[i].file);
	}
	return kept;
}

static const struct source_place *find_places(const struct symbol_mapping *mapping, u64 offset)
{
	const struct symbol_object *object = mapping->object;
	struct source *source = find_source(object->build_id, object->name, NULL);
	struct source_place **places;
	u64 address;

	if (!source || !source->file)
		return NULL;
	if (!source->index)
		prepare(source, object->name);
	if (!source->index || !find_address(source, mapping, offset, &address))
		return NULL;
	places = map_value(map_add(&source->places, MAP_KEY(address)));
	if (!places)
		return NULL;
	if (!*places)
		*places = describe(source, address);
	return *places;
}

const struct source_place *sources_find(const struct symbol_mapping *mapping, u64 offset)
{
	const struct source_place *places;

	if (!mapping->object->build_id)
		return NULL;
	pthread_mutex_lock(&lock);
	places = find_places(mapping, offset);
	pthread_mutex_unlock(&lock);
	return places;
}
#else
int sources_start(char *const *folders, size_t count, void (*tell)(const char *text),
		  struct error *error)
{
	if (!count)
		return 0;
	error_set(error, -EOPNOTSUPP, "cannot read debug files: Rubato was built without libdw");
	return error_remedy(
		error, "leave out --symbols, or install libdw-dev and build it with -Ddw=enabled");
}

const struct source_place *sources_find(const struct symbol_mapping *mapping, u64 offset)
{
	return NULL;
}
#endif
