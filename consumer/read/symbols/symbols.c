// SPDX-License-Identifier: MIT
#include "consumer/read/symbols/symbols.h"

#include <ctype.h>
#include <search.h>
#include <string.h>

#include "consumer/base/array.h"
#include "consumer/base/map.h"

#define HEADING "rubato-symbols "
#define VERSION "1"
/* Bounds a lookup. */
#define MAPPINGS_PER_PID 4096

/* Symbols are found by an address within them, which takes an order: they are in trees. */
struct object {
	struct symbol_object known;
	void *symbols; /* those of the kernel and its modules are all in one tree instead */
};

struct object_key {
	u64 inode;
	u64 version;
	char build_id[BUILD_ID_SIZE];
	bool in_kernel;
	char name[SYMBOLS_NAME_MAX + 1];
};

struct process {
	struct symbol_mapping *mappings;
	size_t count;
};

struct symbols {
	struct map objects; /* by object_key, up to the end of the name */
	struct map processes; /* by pid */
	void *kernel;
};

/* Those that overlap are equal. */
static int compare_symbols(const void *left, const void *right)
{
	const struct symbol *a = left, *b = right;

	if (a->start < b->start)
		return b->start - a->start < a->size ? 0 : -1;
	return a->start - b->start >= b->size;
}

struct symbols *symbols_new(void)
{
	struct symbols *symbols = calloc(1, sizeof(*symbols));

	if (symbols) {
		symbols->objects.value_size = sizeof(struct object);
		symbols->processes.value_size = sizeof(struct process);
	}
	return symbols;
}

void symbols_free(struct symbols *symbols)
{
	struct process *process;
	struct object *object;

	if (!symbols)
		return;
	map_for_each(object, &symbols->objects)
		tdestroy(object->symbols, free);
	map_for_each(process, &symbols->processes)
		free(process->mappings);
	map_release(&symbols->objects);
	map_release(&symbols->processes);
	tdestroy(symbols->kernel, free);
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
	struct object *own;

	key.inode = object->inode;
	key.version = object->version;
	strncpy(key.build_id, object->build_id ?: "", BUILD_ID_SIZE - 1);
	key.build_id[BUILD_ID_SIZE - 1] = '\0';
	key.in_kernel = object->in_kernel;
	copy_name(key.name, object->name, length);
	own = map_value(map_add(&symbols->objects, &key, name_at + length));
	if (!own)
		return NULL;
	own->known = *object;
	own->known.name = map_entry_of(own)->key + name_at;
	own->known.build_id = NULL;
	if (*key.build_id)
		own->known.build_id = map_entry_of(own)->key +
				      offsetof(struct object_key, build_id);
	return &own->known;
}

static void **tree_of(const struct symbols *symbols, const struct symbol_object *object)
{
	return object && !object->in_kernel ? &((struct object *)object)->symbols :
					      (void **)&symbols->kernel;
}

int symbols_add(struct symbols *symbols, const struct symbol *symbol)
{
	size_t length = strnlen(symbol->name, SYMBOLS_NAME_MAX);
	struct symbol *copy;
	void **node;

	if (!symbol->size)
		return 0;
	copy = malloc(sizeof(*copy) + length + 1);
	if (!copy)
		return -ENOMEM;
	*copy = *symbol;
	copy->name = copy_name((char *)(copy + 1), symbol->name, length);
	node = tsearch(copy, tree_of(symbols, symbol->object), compare_symbols);
	if (!node || *node != copy)
		free(copy);
	return node ? 0 : -ENOMEM;
}

int symbols_add_mapping(struct symbols *symbols, const struct symbol_mapping *mapping)
{
	struct process *process = map_value(map_add(&symbols->processes, MAP_KEY(mapping->pid)));

	if (!process)
		return -ENOMEM;
	if (process->count == MAPPINGS_PER_PID)
		return 0;
	for (size_t i = 0; i < process->count; i++) {
		const struct symbol_mapping *known = &process->mappings[i];

		if (known->start == mapping->start && known->since == mapping->since &&
		    known->object == mapping->object)
			return 0;
	}
	if (array_grow(&process->mappings, process->count, sizeof(*mapping)))
		return -ENOMEM;
	process->mappings[process->count++] = *mapping;
	return 0;
}

const struct symbol *symbols_find(const struct symbols *symbols, const struct symbol_object *object,
				  u64 at)
{
	const struct symbol key = { .start = at, .size = 1 };
	void **node = symbols ? tfind(&key, tree_of(symbols, object), compare_symbols) : NULL;

	return node ? *node : NULL;
}

/* The last one made by then; or, as times have errors, the first one after. */
static bool is_better(u64 since, u64 best, u64 time)
{
	return best > time ? since < best : since <= time && since > best;
}

const struct symbol_mapping *symbols_find_mapping(const struct symbols *symbols, s32 pid, u64 time,
						  u64 address)
{
	const struct symbol_mapping *best = NULL;
	const struct process *process = NULL;

	if (symbols)
		process = map_value(map_find(&symbols->processes, MAP_KEY(pid)));
	for (size_t i = 0; process && i < process->count; i++) {
		const struct symbol_mapping *mapping = &process->mappings[i];

		if (address - mapping->start < mapping->size &&
		    (!best || is_better(mapping->since, best->since, time)))
			best = mapping;
	}
	return best;
}

/* The stored form */

struct writing {
	FILE *out;
	const struct symbol_object *object; /* the last one named */
};

static void write_object(struct writing *writing, const struct symbol_object *object)
{
	if (object == writing->object)
		return;
	writing->object = object;
	if (object->in_kernel)
		fprintf(writing->out, "kernel %s\n", object->name);
	else
		fprintf(writing->out, "file %llx %s\n", object->inode, object->name);
	if (object->version || object->build_id)
		fprintf(writing->out, "identity %llx %s\n", object->version,
			object->build_id ?: "");
}

static void write_symbol(const void *node, VISIT visit, void *context)
{
	const struct symbol *symbol = *(void *const *)node;
	struct writing *writing = context;

	if (visit != postorder && visit != leaf)
		return;
	write_object(writing, symbol->object);
	fprintf(writing->out, "symbol %llx %llx %s\n", symbol->start, symbol->size, symbol->name);
}

static void write_mappings(struct writing *writing, const struct process *process)
{
	for (size_t i = 0; i < process->count; i++) {
		const struct symbol_mapping *mapping = &process->mappings[i];

		write_object(writing, mapping->object);
		fprintf(writing->out, "mapping %x %llx %llx %llx %llx\n", mapping->pid,
			mapping->since, mapping->start, mapping->size, mapping->offset);
	}
}

int symbols_format(const struct symbols *symbols, char **text, size_t *size)
{
	CLEANUP(free) char *data = NULL;
	size_t length;
	struct writing writing = { open_memstream(&data, &length) };
	const struct process *process;
	const struct object *object;

	if (!writing.out)
		return -ENOMEM;
	fputs(HEADING VERSION "\n", writing.out);
	twalk_r(symbols->kernel, write_symbol, &writing);
	map_for_each(object, &symbols->objects)
		twalk_r(object->symbols, write_symbol, &writing);
	map_for_each(process, &symbols->processes)
		write_mappings(&writing, process);
	if (ferror(writing.out) | fclose(writing.out))
		return -ENOMEM;
	/* Some names are better than a file that no reader takes. */
	if (length > SYMBOLS_SIZE_MAX)
		length = (char *)memrchr(data, '\n', SYMBOLS_SIZE_MAX) + 1 - data;
	*size = length;
	*text = TAKE(data);
	return 0;
}

/* Leaves *line at what follows them. */
static bool take_numbers(char **line, u64 *numbers, int count)
{
	for (int i = 0; i < count; i++) {
		char *word = strsep(line, " "), *end;

		if (!word || !isxdigit((u8)*word))
			return false;
		numbers[i] = strtoull(word, &end, 16);
		if (*end)
			return false;
	}
	return true;
}

static int parse_line(struct symbols *symbols, char *line, const struct symbol_object **object)
{
	const char *keyword = strsep(&line, " ");
	bool in_kernel = !strcmp(keyword, "kernel");
	u64 n[5] = { 0 };

	if (in_kernel || !strcmp(keyword, "file")) {
		*object = NULL;
		if (!take_numbers(&line, n, !in_kernel) || !line)
			return -EBADMSG;
		*object = symbols_add_object(symbols,
					     &(struct symbol_object){ line, in_kernel, n[0] });
		return *object ? 0 : -ENOMEM;
	}
	if (!strcmp(keyword, "identity")) {
		struct symbol_object file;

		if (!*object || !take_numbers(&line, n, 1))
			return -EBADMSG;
		file = **object;
		file.version = n[0];
		file.build_id = line;
		*object = symbols_add_object(symbols, &file);
		return *object ? 0 : -ENOMEM;
	}
	if (!strcmp(keyword, "symbol"))
		return *object && take_numbers(&line, n, 2) && line ?
			       symbols_add(symbols, &(struct symbol){ *object, n[0], n[1], line }) :
			       -EBADMSG;
	if (!strcmp(keyword, "mapping"))
		return *object && take_numbers(&line, n, 5) ?
			       symbols_add_mapping(symbols,
						   &(struct symbol_mapping){ *object, n[0], n[1],
									     n[2], n[3], n[4] }) :
			       -EBADMSG;
	return 0;
}

int symbols_parse(struct symbols *symbols, const char *text, size_t size)
{
	CLEANUP(free) char *copy = strndup(text ?: "", size);
	const struct symbol_object *object = NULL;
	char *rest = copy, *line = strsep(&rest, "\n");
	int ret = 0;

	if (!copy)
		return -ENOMEM;
	if (strncmp(line, HEADING, strlen(HEADING)))
		return -EBADMSG;
	if (strcmp(line, HEADING VERSION))
		return -EPROTONOSUPPORT;
	while (ret != -ENOMEM && (line = strsep(&rest, "\n")) && rest)
		ret = parse_line(symbols, line, &object) ?: ret;
	if (ret)
		return ret;
	/* The last line must be whole. */
	return line && !*line && line == copy + size ? 0 : -EBADMSG;
}
