// SPDX-License-Identifier: MIT
#include "consumer/read/import/dat/kallsyms.h"

#include <ctype.h>

#include "consumer/base/array.h"
#include "consumer/read/symbols/symbols.h"

/* A symbol ends at the next. If that is further off, something that is not listed lies between. */
#define FUNCTION_SIZE_MAX (256 << 10)

/* Names for one address stay in the order in which they are listed. */
static int compare_symbols(const void *left, const void *right)
{
	const struct kallsym *a = left, *b = right;

	if (a->start != b->start)
		return a->start < b->start ? -1 : 1;
	return a->name < b->name ? -1 : 1;
}

/* There are some 200,000 lines, and strtoull() would take most of a small file's time. */
static char *take_address(char *at, u64 *address)
{
	u64 value = 0;

	for (; (u8)(*at - '0') < 10 || (u8)(*at - 'a') < 6; at++)
		value = value << 4 | ((*at & 0xf) + 9 * (*at >> 6));
	*address = value;
	return at;
}

/* As in "ffffffffc0001000 t name\t[module]". The size is 1 for a function. */
static bool parse_line(char *line, char *end, struct kallsym *symbol)
{
	u64 start;
	char *rest = take_address(line, &start), *module;

	if (!start || end - rest < 4 || rest[0] != ' ' || rest[2] != ' ')
		return false;
	*symbol = (struct kallsym){ start, rest + 3 };
	symbol->size = tolower((u8)rest[1]) == 't' || tolower((u8)rest[1]) == 'w';
	module = end[-1] == ']' ? strstr(symbol->name, "\t[") : NULL;
	*end = '\0';
	if (module) {
		*module = end[-1] = '\0';
		symbol->module = module[2] ? module + 2 : NULL;
	}
	/* ARM marks code and data with names such as $x. */
	return *symbol->name && *symbol->name != '$';
}

/* The kernel's own symbols are in order already, and those of modules mostly lie above them. */
static void sort_symbols(struct kallsym *items, size_t count)
{
	size_t sorted = 1;

	while (sorted < count && items[sorted - 1].start <= items[sorted].start)
		sorted++;
	for (size_t i = sorted; i < count; i++)
		while (sorted && items[sorted - 1].start > items[i].start)
			sorted--;
	if (sorted < count)
		qsort(items + sorted, count - sorted, sizeof(*items), compare_symbols);
}

/* Keeps the first function at each address, with its size. Returns how many there are. */
static size_t keep_functions(struct kallsym *items, size_t count)
{
	size_t kept = 0;

	for (size_t i = 0, next = 0; i < count; i++) {
		while (next < count && items[next].start <= items[i].start)
			next++;
		if (!items[i].size || next == count ||
		    items[next].start - items[i].start > FUNCTION_SIZE_MAX ||
		    (kept && items[kept - 1].start == items[i].start))
			continue;
		items[i].size = items[next].start - items[i].start;
		items[kept++] = items[i];
	}
	return kept;
}

static void read_symbols(struct kallsyms *kallsyms)
{
	struct kallsym symbol;
	size_t count = 0;

	kallsyms->is_read = true;
	kallsyms->text = dat_file_text(kallsyms->file, DAT_KALLSYMS);
	for (char *line = kallsyms->text, *end; line && (end = strchr(line, '\n'));
	     line = end + 1) {
		if (!parse_line(line, end, &symbol))
			continue;
		/* With a symbol left out, its addresses would get the name of the one before. */
		if (array_grow(&kallsyms->items, count, sizeof(symbol)))
			return;
		kallsyms->items[count++] = symbol;
	}
	sort_symbols(kallsyms->items, count);
	kallsyms->count = keep_functions(kallsyms->items, count);
}

const struct kallsym *kallsyms_use(struct kallsyms *kallsyms, u64 address)
{
	struct kallsym *found;

	if (!kallsyms->is_read)
		read_symbols(kallsyms);
	if (!kallsyms->count)
		return NULL;
	found = kallsyms->items;
	for (size_t left = kallsyms->count; left > 1; left -= left / 2)
		if (found[left / 2].start <= address)
			found += left / 2;
	if (address - found->start >= found->size)
		return NULL;
	found->is_used = true;
	return found;
}

static int add_symbol(struct symbols *symbols, const struct kallsym *from)
{
	const struct symbol_object module = { from->module ?: "kernel", .in_kernel = true };
	const struct symbol symbol = { symbols_add_object(symbols, &module), from->start,
				       from->size, from->name };

	return symbol.object ? symbols_add(symbols, &symbol) : -ENOMEM;
}

int kallsyms_store(const struct kallsyms *kallsyms)
{
	CLEANUP(symbols_free) struct symbols *symbols = NULL;
	size_t size;
	char *text;

	if (!kallsyms->count)
		return 0;
	symbols = symbols_new();
	if (!symbols)
		return -ENOMEM;
	for (size_t i = 0; i < kallsyms->count; i++)
		if (kallsyms->items[i].is_used &&
		    add_symbol(symbols, &kallsyms->items[i]) == -ENOMEM)
			return -ENOMEM;
	if (symbols_format(symbols, &text, &size))
		return -ENOMEM;
	return import_put_file(kallsyms->file->import, SYMBOLS_PATH, text, size);
}

void kallsyms_release(struct kallsyms *kallsyms)
{
	free(kallsyms->items);
	free(kallsyms->text);
}
