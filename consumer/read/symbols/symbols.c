// SPDX-License-Identifier: MIT
#include "consumer/read/symbols/symbols.h"

#include <ctype.h>
#include <search.h>
#include <string.h>

#define HEADING "rubato-symbols "
#define VERSION "1"
/* Bounds a lookup. */
#define MAPPINGS_PER_PID 4096

struct object {
	struct symbol_object known;
	void *symbols; /* a tree; those of the kernel and its modules are all in one instead */
	char name[];
};

struct mapping {
	struct symbol_mapping known;
	struct mapping *next; /* of the same pid */
};

struct symbols {
	void *objects;
	void *kernel;
	void *mappings; /* the first of each pid */
};

#define COMPARE(a, b) (((a) > (b)) - ((a) < (b)))

static int compare_objects(const void *left, const void *right)
{
	const struct symbol_object *a = left, *b = right;

	return COMPARE(a->in_kernel, b->in_kernel) ?:
		       COMPARE(a->inode, b->inode) ?:
						     strcmp(a->name, b->name);
}

/* Those that overlap are equal. */
static int compare_symbols(const void *left, const void *right)
{
	const struct symbol *a = left, *b = right;

	if (a->start < b->start)
		return b->start - a->start < a->size ? 0 : -1;
	return a->start - b->start >= b->size;
}

static int compare_pids(const void *left, const void *right)
{
	const struct symbol_mapping *a = left, *b = right;

	return COMPARE(a->pid, b->pid);
}

struct symbols *symbols_new(void)
{
	return calloc(1, sizeof(struct symbols));
}

static void free_object(void *object)
{
	tdestroy(((struct object *)object)->symbols, free);
	free(object);
}

static void free_mappings(void *first)
{
	for (struct mapping *mapping = first, *next; mapping; mapping = next) {
		next = mapping->next;
		free(mapping);
	}
}

void symbols_free(struct symbols *symbols)
{
	if (!symbols)
		return;
	tdestroy(symbols->objects, free_object);
	tdestroy(symbols->kernel, free);
	tdestroy(symbols->mappings, free_mappings);
	free(symbols);
}

/* Returns the tree's item that equals this allocated one, and frees that if the tree had another. */
static void *insert(void *item, void **tree, int (*compare)(const void *, const void *))
{
	void **node = tsearch(item, tree, compare);

	if (!node || *node != item)
		free(item);
	return node ? *node : NULL;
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
	size_t length = strnlen(object->name, SYMBOLS_NAME_MAX);
	struct object *copy = malloc(sizeof(*copy) + length + 1);

	if (!copy)
		return NULL;
	*copy = (struct object){ *object };
	copy->known.name = copy_name(copy->name, object->name, length);
	return insert(copy, &symbols->objects, compare_objects);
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

	if (!symbol->size)
		return 0;
	copy = malloc(sizeof(*copy) + length + 1);
	if (!copy)
		return -ENOMEM;
	*copy = *symbol;
	copy->name = copy_name((char *)(copy + 1), symbol->name, length);
	return insert(copy, tree_of(symbols, symbol->object), compare_symbols) ? 0 : -ENOMEM;
}

static struct mapping *first_mapping(const struct symbols *symbols, s32 pid)
{
	void **node = tfind(&(struct symbol_mapping){ .pid = pid }, &symbols->mappings,
			    compare_pids);

	return node ? *node : NULL;
}

int symbols_add_mapping(struct symbols *symbols, const struct symbol_mapping *mapping)
{
	struct mapping *first = first_mapping(symbols, mapping->pid), *copy;
	size_t count = 0;

	for (const struct mapping *at = first; at; at = at->next)
		if (++count == MAPPINGS_PER_PID ||
		    (at->known.start == mapping->start && at->known.since == mapping->since &&
		     at->known.object == mapping->object))
			return 0;
	copy = malloc(sizeof(*copy));
	if (!copy)
		return -ENOMEM;
	*copy = (struct mapping){ *mapping, first ? first->next : NULL };
	if (!first)
		return insert(copy, &symbols->mappings, compare_pids) ? 0 : -ENOMEM;
	first->next = copy;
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

	for (const struct mapping *at = symbols ? first_mapping(symbols, pid) : NULL; at;
	     at = at->next)
		if (address - at->known.start < at->known.size &&
		    (!best || is_better(at->known.since, best->since, time)))
			best = &at->known;
	return best;
}

/* The stored form */

struct writing {
	FILE *out;
	const struct symbol_object *object; /* the last one named */
};

static bool is_in_order(VISIT visit)
{
	return visit == postorder || visit == leaf;
}

static void write_object(struct writing *writing, const struct symbol_object *object)
{
	if (object == writing->object)
		return;
	writing->object = object;
	if (object->in_kernel)
		fprintf(writing->out, "kernel %s\n", object->name);
	else
		fprintf(writing->out, "file %llx %s\n", object->inode, object->name);
}

static void write_symbol(const void *node, VISIT visit, void *context)
{
	const struct symbol *symbol = *(void *const *)node;
	struct writing *writing = context;

	if (!is_in_order(visit))
		return;
	write_object(writing, symbol->object);
	fprintf(writing->out, "symbol %llx %llx %s\n", symbol->start, symbol->size, symbol->name);
}

static void write_file_symbols(const void *node, VISIT visit, void *context)
{
	if (is_in_order(visit))
		twalk_r((*(struct object *const *)node)->symbols, write_symbol, context);
}

static void write_mappings(const void *node, VISIT visit, void *context)
{
	struct writing *writing = context;

	for (const struct mapping *at = *(void *const *)node; is_in_order(visit) && at;
	     at = at->next) {
		write_object(writing, at->known.object);
		fprintf(writing->out, "mapping %x %llx %llx %llx %llx\n", at->known.pid,
			at->known.since, at->known.start, at->known.size, at->known.offset);
	}
}

int symbols_format(const struct symbols *symbols, char **text, size_t *size)
{
	CLEANUP(free) char *data = NULL;
	size_t length;
	struct writing writing = { open_memstream(&data, &length) };

	if (!writing.out)
		return -ENOMEM;
	fputs(HEADING VERSION "\n", writing.out);
	twalk_r(symbols->kernel, write_symbol, &writing);
	twalk_r(symbols->objects, write_file_symbols, &writing);
	twalk_r(symbols->mappings, write_mappings, &writing);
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
	/* The last line must be whole. */
	return ret ?: line && !*line && line == copy + size ? 0 : -EBADMSG;
}
