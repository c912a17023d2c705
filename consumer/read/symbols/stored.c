// SPDX-License-Identifier: MIT
/* The text in SYMBOLS_PATH, which docs/format.md specifies. */
#include <ctype.h>
#include <stdarg.h>
#include <stdint.h>

#include "consumer/base/array.h"
#include "consumer/base/error.h"
#include "consumer/read/symbols/tables.h"

#define HEADING "rubato-symbols "
#define VERSION "1"
#define INCOMPLETE "incomplete"
/* Their lines are at most 85 bytes long, so a quarter of the text is left for symbols. */
#define MAPPINGS_MAX (SYMBOLS_SIZE_MAX / 4 * 3 / 85)
/* Enough for an object's lines, one more, and the last. */
#define RESERVE (3 * SYMBOLS_NAME_MAX)

struct writing {
	FILE *out;
	size_t size;
	bool incomplete;
	const struct symbol_object *object; /* the last one named */
};

static PRINTF_LIKE(2) void write_line(struct writing *writing, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	writing->size += vfprintf(writing->out, format, arguments);
	va_end(arguments);
}

/* Returns false if there is no room for a line about it. */
static bool write_object(struct writing *writing, const struct symbol_object *object)
{
	if (writing->size > SYMBOLS_SIZE_MAX - RESERVE) {
		writing->incomplete = true;
		return false;
	}
	if (object == writing->object)
		return true;
	writing->object = object;
	if (object->in_kernel)
		write_line(writing, "kernel %s\n", object->name);
	else
		write_line(writing, "file %llx %s\n", object->inode, object->name);
	if (object->version || object->build_id)
		write_line(writing, "identity %llx %s\n", object->version, object->build_id ?: "");
	return true;
}

static void write_block(struct writing *writing, const struct range_block *block)
{
	for (size_t i = 0; i < block->count; i++) {
		const struct symbol *symbol = block->items[i].value;

		if (!write_object(writing, symbol->object))
			return;
		if (symbol->name)
			write_line(writing, "symbol %llx %llx %s\n", symbol->start, symbol->size,
				   symbol->name);
		else
			write_line(writing, "range %llx %llx\n", symbol->start, symbol->size);
	}
}

static void write_symbols(struct writing *writing, const struct ranges *symbols)
{
	for (size_t i = 0; i < symbols->count; i++)
		write_block(writing, &symbols->blocks[i]);
}

static int compare_mappings(const void *left, const void *right)
{
	const struct symbol_mapping *const *a = left, *const *b = right;
	u32 first = map_entry_of((*a)->object)->number, second = map_entry_of((*b)->object)->number;

	if (first != second)
		return first < second ? -1 : 1;
	if ((*a)->pid != (*b)->pid)
		return (*a)->pid < (*b)->pid ? -1 : 1;
	return (uintptr_t)*a < (uintptr_t)*b ? -1 : 1;
}

/*
 * By object, so that a path is not repeated for each process. A process has all of its mappings or
 * none: with only some, an earlier one could pass for the latest.
 */
static int write_mappings(struct writing *writing, const struct map *processes)
{
	CLEANUP(free) const struct symbol_mapping **all = NULL;
	const struct symbol_process *process;
	size_t count = 0, lines = 0;

	map_for_each(process, processes) {
		const struct symbol_mapping *dropped = &process->dropped;

		lines += process->count + !!dropped->size;
		if (lines > MAPPINGS_MAX) {
			writing->incomplete = true;
			break;
		}
		if (dropped->size)
			write_line(writing, "unknown %x %llx %llx %llx\n", dropped->pid,
				   dropped->since, dropped->start, dropped->size);
		for (size_t i = 0; i < process->count; i++) {
			if (array_grow(&all, count, sizeof(*all)))
				return -ENOMEM;
			all[count++] = &process->mappings[i].mapping;
		}
	}
	if (count)
		qsort(all, count, sizeof(*all), compare_mappings);
	for (size_t i = 0; i < count && write_object(writing, all[i]->object); i++)
		write_line(writing, "mapping %x %llx %llx %llx %llx\n", all[i]->pid, all[i]->since,
			   all[i]->start, all[i]->size, all[i]->offset);
	return 0;
}

int symbols_format(const struct symbols *symbols, char **text, size_t *size)
{
	CLEANUP(free) char *data = NULL;
	size_t length;
	struct writing writing = { open_memstream(&data, &length) };
	const struct known_object *object;
	int ret;

	if (!writing.out)
		return -ENOMEM;
	write_line(&writing, HEADING VERSION "\n");
	write_symbols(&writing, &symbols->kernel);
	ret = write_mappings(&writing, &symbols->processes);
	map_for_each(object, &symbols->objects)
		write_symbols(&writing, &object->symbols);
	if (writing.incomplete || symbols->incomplete)
		write_line(&writing, INCOMPLETE "\n");
	if (ferror(writing.out) | fclose(writing.out) || ret)
		return -ENOMEM;
	*size = length;
	*text = TAKE(data);
	return 0;
}

int symbols_format_processes(const struct symbols *symbols, char **text, size_t *size)
{
	return symbols_format(&(struct symbols){ .processes = symbols->processes }, text, size);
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

static int parse_object(struct symbols *symbols, bool in_kernel, char *line,
			const struct symbol_object **object)
{
	u64 inode = 0;

	*object = NULL;
	if (!take_numbers(&line, &inode, !in_kernel) || !line)
		return -EBADMSG;
	*object = symbols_add_object(symbols, &(struct symbol_object){ line, in_kernel, inode });
	return *object ? 0 : -ENOMEM;
}

static int parse_identity(struct symbols *symbols, char *line, const struct symbol_object **object)
{
	const struct symbol_object *named = TAKE(*object);
	struct symbol_object file;

	if (!named)
		return -EBADMSG;
	file = *named;
	if (!take_numbers(&line, &file.version, 1))
		return -EBADMSG;
	/* It will be part of paths and URLs. */
	file.build_id = strsep(&line, " ") ?: "";
	if (file.build_id[strspn(file.build_id, "0123456789abcdef")])
		return -EBADMSG;
	*object = symbols_add_object(symbols, &file);
	return *object ? 0 : -ENOMEM;
}

static int parse_symbol(struct symbols *symbols, bool named, char *line,
			const struct symbol_object *object)
{
	u64 n[2];

	if (!object || !take_numbers(&line, n, ARRAY_SIZE(n)) || (named && !line))
		return -EBADMSG;
	return symbols_add(symbols, &(struct symbol){ object, n[0], n[1], named ? line : NULL });
}

static int parse_mapping(struct symbols *symbols, char *line, const struct symbol_object *object)
{
	u64 n[5];

	if (!object || !take_numbers(&line, n, ARRAY_SIZE(n)))
		return -EBADMSG;
	return symbols_add_mapping(
		symbols, &(struct symbol_mapping){ object, n[0], n[1], n[2], n[3], n[4] });
}

static int parse_unknown(struct symbols *symbols, char *line)
{
	u64 n[4];

	if (!take_numbers(&line, n, ARRAY_SIZE(n)))
		return -EBADMSG;
	return symbols_add_mapping(symbols,
				   &(struct symbol_mapping){ NULL, n[0], n[1], n[2], n[3] });
}

static int parse_line(struct symbols *symbols, char *line, const struct symbol_object **object)
{
	const char *keyword = strsep(&line, " ");

	if (!strcmp(keyword, "symbol"))
		return parse_symbol(symbols, true, line, *object);
	if (!strcmp(keyword, "range"))
		return parse_symbol(symbols, false, line, *object);
	if (!strcmp(keyword, "mapping"))
		return parse_mapping(symbols, line, *object);
	if (!strcmp(keyword, "unknown"))
		return parse_unknown(symbols, line);
	if (!strcmp(keyword, "kernel"))
		return parse_object(symbols, true, line, object);
	if (!strcmp(keyword, "file"))
		return parse_object(symbols, false, line, object);
	if (!strcmp(keyword, "identity"))
		return parse_identity(symbols, line, object);
	if (!strcmp(keyword, INCOMPLETE)) {
		symbols->incomplete = true;
		return -EOVERFLOW;
	}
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
