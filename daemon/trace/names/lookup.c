// SPDX-License-Identifier: MIT
#include "daemon/trace/names/lookup.h"

#include <limits.h>
#include <stdint.h>
#include <sys/stat.h>

#include "consumer/base/array.h"
#include "consumer/read/symbols/binary.h"

/* An offset in a file, whose symbol is not known yet. */
struct place {
	const struct symbol_object *file;
	u64 offset;
	s32 pid;
};

struct places {
	struct place *items;
	size_t count;
};

/* The recorder answers "name+0x10/0x80 [module]". */
static int add_kernel_symbol(struct recorder *recorder, u64 address, struct symbols *symbols)
{
	char text[RUBATO_SYMBOL_TEXT_SIZE] = "", *at;
	struct symbol_object object = { "kernel", .in_kernel = true };
	struct symbol symbol = { .name = text };

	if (symbols_find(symbols, NULL, address) ||
	    recorder->ops->name_address(recorder, address, text))
		return 0;
	at = strchr(text, '+');
	if (!at || !strchr(at, '/'))
		return 0;
	*at = '\0';
	symbol.start = address - strtoull(at + 1, &at, 16);
	symbol.size = strtoull(at + 1, &at, 16);
	if (*at) {
		at += strspn(at, " [");
		object.name = strsep(&at, "]");
	}
	symbol.object = symbols_add_object(symbols, &object);
	return symbol.object ? symbols_add(symbols, &symbol) : -ENOMEM;
}

static int add_places(const struct symbol_mapping *found, int count, u64 address,
		      const struct symbols *symbols, struct places *places)
{
	for (const struct symbol_mapping *at = found; at < found + count; at++) {
		struct place place = { at->object, address - at->start + at->offset, at->pid };

		if (!place.file->inode || symbols_find(symbols, place.file, place.offset))
			continue;
		if (array_grow(&places->items, places->count, sizeof(place)))
			return -ENOMEM;
		places->items[places->count++] = place;
	}
	return 0;
}

static int open_inode(const char *path, u64 inode, struct binary **binary)
{
	struct stat status;

	/* An overlay may use the upper bits for itself. */
	if (stat(path, &status) || (u32)status.st_ino != (u32)inode)
		return -ESTALE;
	return binary_open(path, binary, NULL);
}

/* Its process may be in a container, and its file may have been replaced since. */
static struct binary *open_binary(const struct place *place)
{
	const struct symbol_object *file = place->file;
	char path[SYMBOLS_NAME_MAX + 32];
	struct binary *binary = NULL;

	if (!open_inode(file->name, file->inode, &binary))
		return binary;
	snprintf(path, sizeof(path), "/proc/%d/root%s", place->pid, file->name);
	if (!open_inode(path, file->inode, &binary))
		return binary;
	snprintf(path, sizeof(path), "/proc/%d/exe", place->pid);
	open_inode(path, file->inode, &binary);
	return binary;
}

static int add_file_symbols(const struct place *places, size_t count, struct symbols *symbols)
{
	CLEANUP(binary_close) struct binary *binary = NULL;
	int ret = 0;

	for (size_t i = 0; !binary && i < count; i++)
		if (!i || places[i].pid != places[i - 1].pid)
			binary = open_binary(&places[i]);
	for (size_t i = 0; binary && !ret && i < count; i++) {
		const struct binary_symbol *found = binary_find(binary, places[i].offset);

		if (found)
			ret = symbols_add(symbols, &(struct symbol){ places->file, found->offset,
								     found->size, found->name });
	}
	return ret;
}

static int compare_places(const void *left, const void *right)
{
	const struct place *a = left, *b = right;

	if (a->file != b->file)
		return (uintptr_t)a->file < (uintptr_t)b->file ? -1 : 1;
	return a->pid - b->pid;
}

static int name_places(struct places *places, struct symbols *symbols)
{
	struct place *items = places->items;
	int ret = 0;

	if (places->count)
		qsort(items, places->count, sizeof(*items), compare_places);
	for (size_t first = 0, end = 0; !ret && first < places->count; first = end) {
		while (end < places->count && items[end].file == items[first].file)
			end++;
		ret = add_file_symbols(items + first, end - first, symbols);
	}
	return ret;
}

static int compare_pids(const void *left, const void *right)
{
	const struct lookup_address *a = left, *b = right;

	return (a->pid > b->pid) - (a->pid < b->pid);
}

int lookup_addresses(struct recorder *recorder, struct processes *processes,
		     struct lookup_address *addresses, size_t count, struct symbols *symbols)
{
	struct symbol_mapping found[PROCESSES_FOUND_MAX];
	struct places places = { 0 };
	s64 looked_at = LOOKUP_KERNEL;
	int ret = 0;

	qsort(addresses, count, sizeof(*addresses), compare_pids);
	if (processes)
		processes_update(processes);
	for (const struct lookup_address *at = addresses; !ret && at < addresses + count; at++) {
		if (at->pid == LOOKUP_KERNEL) {
			ret = add_kernel_symbol(recorder, at->address, symbols);
		} else if (processes) {
			ret = processes_find(processes, at->pid, at->address, at->pid != looked_at,
					     symbols, found);
			/* Code with no frame pointers gives many addresses that are nowhere. */
			if (!ret)
				looked_at = at->pid;
			if (ret > 0)
				ret = add_places(found, ret, at->address, symbols, &places);
		}
	}
	if (!ret)
		ret = name_places(&places, symbols);
	free(places.items);
	return ret;
}
