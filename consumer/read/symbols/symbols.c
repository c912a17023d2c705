// SPDX-License-Identifier: MIT
#include "consumer/read/symbols/symbols.h"

#include <stdatomic.h>
#include <sys/param.h>

#include "consumer/base/array.h"
#include "consumer/read/symbols/tables.h"

/* Bounds a lookup. */
#define MAPPINGS_PER_PID 4096

/* Up to the end of the name. */
struct object_key {
	u64 inode;
	u64 version;
	char build_id[BUILD_ID_SIZE];
	bool in_kernel;
	char name[SYMBOLS_NAME_MAX + 1];
};

static _Atomic u64 symbol_count;

struct symbols *symbols_new(void)
{
	CLEANUP(free) struct symbols *symbols = calloc(1, sizeof(*symbols));

	if (!symbols)
		return NULL;
	symbols->objects.value_size = sizeof(struct known_object);
	symbols->processes.value_size = sizeof(struct symbol_process);
	symbols->hints = calloc(HINT_COUNT, sizeof(*symbols->hints));
	return symbols->hints ? TAKE(symbols) : NULL;
}

static void free_symbol(void *value)
{
	struct known_symbol *known = value;

	if (known->shown != known->name)
		free(known->shown);
	free(known);
}

size_t symbols_count_processes(const struct symbols *symbols)
{
	return symbols->processes.count;
}

void symbols_forget_processes(struct symbols *symbols)
{
	struct symbol_process *process;

	map_for_each(process, &symbols->processes)
		free(process->mappings);
	map_release(&symbols->processes);
	symbols->processes = (struct map){ sizeof(*process) };
}

void symbols_free(struct symbols *symbols)
{
	struct known_object *object;

	if (!symbols)
		return;
	map_for_each(object, &symbols->objects)
		ranges_release(&object->symbols, free_symbol);
	symbols_forget_processes(symbols);
	map_release(&symbols->objects);
	ranges_release(&symbols->kernel, free_symbol);
	free(symbols->hints);
	free(symbols);
}

/* A name ends its line. */
static char *copy_name(char *to, const char *name, size_t length)
{
	for (size_t i = 0; i < length; i++)
		to[i] = name[i] == '\n' ? '?' : name[i];
	to[length] = '\0';
	return to;
}

const struct symbol_object *symbols_add_object(struct symbols *symbols,
					       const struct symbol_object *object)
{
	const size_t name_at = offsetof(struct object_key, name);
	size_t length = strnlen(object->name, SYMBOLS_NAME_MAX);
	struct object_key key;
	struct known_object *own;

	key.inode = object->inode;
	key.version = object->version;
	strncpy(key.build_id, object->build_id ?: "", BUILD_ID_SIZE - 1);
	key.build_id[BUILD_ID_SIZE - 1] = '\0';
	key.in_kernel = object->in_kernel;
	copy_name(key.name, object->name, length);
	own = map_value(map_add(&symbols->objects, &key, name_at + length));
	if (!own)
		return NULL;
	own->object = *object;
	own->object.name = map_entry_of(own)->key + name_at;
	own->object.build_id = NULL;
	if (*key.build_id)
		own->object.build_id = map_entry_of(own)->key +
				       offsetof(struct object_key, build_id);
	return &own->object;
}

static struct ranges *table_of(const struct symbols *symbols, const struct symbol_object *file)
{
	return file ? &((struct known_object *)file)->symbols : (struct ranges *)&symbols->kernel;
}

static const struct symbol_object *file_of(const struct symbol_object *object)
{
	return object && !object->in_kernel ? object : NULL;
}

int symbols_add(struct symbols *symbols, const struct symbol *symbol)
{
	size_t length = symbol->name ? strnlen(symbol->name, SYMBOLS_NAME_MAX) : 0;
	struct known_symbol *known = calloc(1, sizeof(*known) + length + 1);
	int ret;

	if (!known)
		return -ENOMEM;
	known->symbol = *symbol;
	known->number = ++symbol_count;
	if (symbol->name)
		known->symbol.name = copy_name(known->name, symbol->name, length);
	ret = ranges_add(table_of(symbols, file_of(symbol->object)),
			 &(struct range){ symbol->start, symbol->size, known });
	if (ret)
		free(known);
	return ret == -ENOMEM ? ret : 0;
}

const struct symbol *symbols_find(const struct symbols *symbols, const struct symbol_object *object,
				  u64 at)
{
	const struct symbol_object *file = file_of(object);
	const struct symbol *_Atomic *hint;
	const struct symbol *symbol;

	if (!symbols)
		return NULL;
	hint = &symbols->hints[(map_mix(KEY_OF(file), at >> 20) + at / 32) % HINT_COUNT];
	symbol = atomic_load_explicit(hint, memory_order_relaxed);
	if (symbol && at - symbol->start < symbol->size && file_of(symbol->object) == file)
		return symbol;
	symbol = ranges_find(table_of(symbols, file), at);
	if (symbol)
		atomic_store_explicit(hint, symbol, memory_order_relaxed);
	return symbol;
}

/* NULL if memory is short. */
static char *make_shown(struct known_symbol *known, symbol_demangler *demangler)
{
	const struct symbol *symbol = &known->symbol;
	char buffer[SYMBOLS_NAME_MAX + 1];

	if (!symbol->name)
		snprintf(buffer, sizeof(buffer), "%.255s+0x%llx", basename(symbol->object->name),
			 symbol->start);
	else if (!demangler || demangler(symbol->name, buffer) != buffer)
		return known->name;
	return strdup(buffer);
}

const char *symbol_shown(const struct symbol *symbol, symbol_demangler *demangler)
{
	struct known_symbol *known = (struct known_symbol *)symbol;
	char *shown = known->shown, *earlier = NULL;

	if (likely(shown))
		return shown;
	shown = make_shown(known, demangler);
	if (!shown)
		return symbol->name;
	if (atomic_compare_exchange_strong(&known->shown, &earlier, shown))
		return shown;
	if (shown != known->name)
		free(shown);
	return earlier;
}

u64 symbol_number(const struct symbol *symbol)
{
	return ((const struct known_symbol *)symbol)->number;
}

/* How many start at or before the address. */
static size_t count_up_to(const struct symbol_process *process, u64 address)
{
	const struct known_mapping *at = process->mappings;

	if (!process->count)
		return 0;
	for (size_t count = process->count; count > 1; count -= count / 2)
		at += at[count / 2].mapping.start <= address ? count / 2 : 0;
	return at - process->mappings + (at->mapping.start <= address);
}

static void drop_mapping(struct symbol_process *process, const struct symbol_mapping *mapping)
{
	struct symbol_mapping *dropped = &process->dropped;
	u64 end;

	if (!dropped->size)
		*dropped = (struct symbol_mapping){ NULL, mapping->pid, mapping->since,
						    mapping->start };
	end = MAX(dropped->start + dropped->size, mapping->start + mapping->size);
	dropped->since = MIN(dropped->since, mapping->since);
	dropped->start = MIN(dropped->start, mapping->start);
	dropped->size = end - dropped->start;
}

int symbols_add_mapping(struct symbols *symbols, const struct symbol_mapping *mapping)
{
	struct symbol_process *process;
	struct known_mapping *all;
	size_t at;

	process = map_value(map_add(&symbols->processes, MAP_KEY(mapping->pid)));
	if (!process)
		return -ENOMEM;
	at = count_up_to(process, mapping->start);
	all = process->mappings;
	for (size_t i = at; i-- && all[i].mapping.start == mapping->start;)
		if (all[i].mapping.since == mapping->since &&
		    all[i].mapping.object == mapping->object)
			return 0;
	if (process->count == MAPPINGS_PER_PID || !mapping->object) {
		drop_mapping(process, mapping);
		return 0;
	}
	if (array_grow(&process->mappings, process->count, sizeof(*all)))
		return -ENOMEM;
	all = process->mappings;
	memmove(all + at + 1, all + at, (process->count - at) * sizeof(*all));
	all[at].mapping = *mapping;
	for (process->count++; at < process->count; at++)
		all[at].reach = MAX(at ? all[at - 1].reach : 0,
				    all[at].mapping.start + all[at].mapping.size);
	return 0;
}

const struct symbol_process *symbols_find_process(const struct symbols *symbols, s32 pid)
{
	return symbols ? map_value(map_find(&symbols->processes, MAP_KEY(pid))) : NULL;
}

/* The last one made by then; or, as times have errors, the first one after. */
static bool is_as_good(u64 since, u64 best, u64 time)
{
	return best > time ? since <= best : since <= time && since >= best;
}

const struct symbol_mapping *symbols_find_mapping(const struct symbol_process *process, u64 time,
						  u64 address)
{
	const struct symbol_mapping *best = NULL;

	if (!process)
		return NULL;
	/* An earlier mapping would pass for the latest. */
	if (address - process->dropped.start < process->dropped.size &&
	    time >= process->dropped.since)
		return NULL;
	for (size_t i = count_up_to(process, address);
	     i-- && process->mappings[i].reach > address;) {
		const struct symbol_mapping *mapping = &process->mappings[i].mapping;

		if (address - mapping->start < mapping->size &&
		    (!best || is_as_good(mapping->since, best->since, time)))
			best = mapping;
	}
	return best;
}
